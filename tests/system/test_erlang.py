"""Erlang with no flags: it has no pauses, and its collections are sampled."""
from harness import analyze, record
from probing import perf_map
from results import hot_symbols, notes
from toolchains import erlang_command


def test_collections_are_sampled_and_functions_named():
    record("--", *erlang_command("beam_load.erl", "+S", "3:3"), "garbage", 700, status=7)
    report = analyze()
    assert (report["recording"]["runtime"], report["recording"]["processors"]) == ("erlang", 3)
    assert report["pauses"] is None and "no stop-the-world" in notes("limit")
    assert report["stalls"]["local-gc"]["evidence"] == "sampled"
    assert report["stalls"]["local-gc"]["total_ns"] > 0
    assert "beam_load:make_garbage/2" in hot_symbols(report)
    assert not perf_map(report["recording"]["pid"]).exists()
