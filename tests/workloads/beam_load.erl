%% Usage: erl -noshell -run beam_load main garbage MILLISECONDS [wait]
%% Keeps the collector busy on every scheduler. With `wait` it prints "ready" and waits for a line,
%% both before and after. It exits with status 7.
-module(beam_load).
-export([main/1]).

main(["garbage", Milliseconds | Wait]) ->
    pause_for_test(Wait),
    End = erlang:monotonic_time(millisecond) + list_to_integer(Milliseconds),
    Workers = [spawn_opt(fun() -> repeat(End) end, [monitor, {scheduler, N}])
               || N <- lists:seq(1, erlang:system_info(schedulers_online))],
    [receive {'DOWN', Monitor, _, _, _} -> ok end || {_, Monitor} <- Workers],
    pause_for_test(Wait),
    io:format("done~n"),
    halt(7).

pause_for_test([]) -> ok;
pause_for_test(_) -> io:get_line("ready\n").

repeat(End) ->
    make_garbage(5000, []),
    erlang:monotonic_time(millisecond) < End andalso repeat(End).

make_garbage(0, Made) -> Made;
make_garbage(N, Made) -> make_garbage(N - 1, [{N, N} | Made]).
