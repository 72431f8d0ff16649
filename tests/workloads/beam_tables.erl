%% Writers on two schedulers: `shared` gives them one ETS table and `private` one each, while
%% `light` leaves the schedulers with next to nothing to do. The second argument is milliseconds.
-module(beam_tables).
-export([main/1]).

main([Kind, Milliseconds]) ->
    Shared = ets:new(shared, [public]),
    [spawn_opt(fun() -> work(Kind, Shared) end, [{scheduler, N}]) || N <- [1, 2]],
    timer:sleep(list_to_integer(Milliseconds)),
    halt().

work("shared", Table) -> write(Table, lists:seq(1, 200), 0);
work("private", _) -> write(ets:new(private, [public]), lists:seq(1, 200), 0);
work("light", Table) ->
    ets:insert(Table, {self(), 1}),
    timer:sleep(1),
    work("light", Table).

write(Table, Value, N) ->
    ets:insert(Table, {N rem 1000, Value}),
    write(Table, Value, N + 1).
