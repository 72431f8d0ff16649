%% Usage: erl -noshell -run beam_load main light|table|garbage MILLISECONDS [wait]
%% light wakes every millisecond for a little work. table has two processes write to one ETS table.
%% garbage keeps the collector busy. With `wait` it prints "ready" and waits for a line, both before
%% and after. It exits with status 7.
-module(beam_load).
-export([main/1]).

main([Mode, Milliseconds | Wait]) ->
    pause_for_test(Wait),
    End = erlang:monotonic_time(millisecond) + list_to_integer(Milliseconds),
    Table = ets:new(shared, [public]),
    Workers = [spawn_opt(fun() -> repeat(list_to_atom(Mode), Table, End) end,
                         [monitor, {scheduler, N}])
               || N <- lists:seq(1, erlang:system_info(schedulers_online))],
    [receive {'DOWN', Monitor, _, _, _} -> ok end || {_, Monitor} <- Workers],
    pause_for_test(Wait),
    io:format("done~n"),
    halt(7).

pause_for_test([]) -> ok;
pause_for_test(_) -> io:get_line("ready\n").

repeat(Mode, Table, End) ->
    step(Mode, Table),
    erlang:monotonic_time(millisecond) < End andalso repeat(Mode, Table, End).

step(light, _) ->
    receive after 1 -> lists:sum(lists:seq(1, 100)) end;
step(table, Table) ->
    [ets:insert(Table, {N, lists:seq(1, 20)}) || N <- lists:seq(1, 100)];
step(garbage, _) ->
    length(make_garbage(5000, [])).

make_garbage(0, Made) -> Made;
make_garbage(N, Made) -> make_garbage(N - 1, [{N, N} | Made]).
