"""What comes out, against exact values and against the command line."""

import json
import math
import pickle
import re
import warnings

import numpy as np
import pytest

import grapeshot as gs


def exact_mean(k):
    return (math.exp(-k / 2) - math.exp(-3 * k / 2)) / k


def test_a_run_gives_floats_and_arrays(decay):
    result = decay.run(n=20_000, paths=3)
    x, trace, density = result.outputs["x"], result.traces["x"], result.densities["x"]
    assert type(x.mean) is float and abs(x.mean - exact_mean(1)) < 4 * x.se
    assert x.quantiles["p50"] == pytest.approx(math.exp(-1), rel=0.02)
    assert trace.mean.dtype == np.float64 and trace.mean[[0, -1]] == pytest.approx([1, x.mean])
    assert trace.paths.shape == (3, len(trace.t)) and (trace.n == 20_000).all()
    assert density.f.sum() * (density.x[1] - density.x[0]) == pytest.approx(1, abs=0.01)
    assert (result.replicas, result.failed, result.params, result.samples) == (20_000, 0, {"k": 1, "x0": 1}, {})


def test_what_is_undefined_is_nan_and_null(decay):
    result = decay.run(n=1)
    assert math.isnan(result.outputs["x"].sd)
    assert result.to_dict()["outputs"]["x"]["sd"] is None


def test_joint_densities_regressions_and_tests(decay):
    result = decay.run(n=2000, with_=["output y = 2 * u + 1", "density x, u; regress y on u; test u mean 1"])
    joint = result.densities["x,u"]
    assert joint.f.shape == (len(joint.x), len(joint.y))
    assert result.regressions["y"].slopes["u"] == pytest.approx(2, rel=1e-4)
    assert (result.tests[0].kind, result.tests[0].dof) == ("t", 1999)
    assert result.to_pandas("correlation").loc["y", "u"] == pytest.approx(1)


def test_the_json_is_the_command_lines(decay, command, tmp_path):
    (tmp_path / "decay.shot").write_text(decay.text)
    flags = "-n 2k --seed 7 --set k=2 --change 0.5:k=3 --precision f64 --sampling sobol --paths 2 --max-steps 999"
    theirs = command("run", "decay.shot", *flags.split(), "--with", "output big = x > 0.1", "--json").json()
    options = {"change": {0.5: {"k": 3}}, "precision": "f64", "sampling": "sobol", "paths": 2, "max_steps": 999}
    ours = decay.run(n="2k", seed=7, set={"k": "2"}, with_="output big = x > 0.1", **options).to_dict()
    assert ours | {"timing": None} == theirs | {"timing": None}


@pytest.mark.parametrize(
    "name, keywords",
    [("run", gs.RunOptions), ("verify", gs.Options), ("sweep", gs.SweepOptions), ("sensitivity", gs.FolderOptions)],
)
def test_every_option_is_a_keyword(command, name, keywords):
    options = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command(name, "--help").stdout, re.MULTILINE))
    spelt = {{"replicas": "n", "with": "with_"}.get(option, option.replace("-", "_")) for option in options}
    assert spelt - {"help", "json", "vary"} == set(keywords.__annotations__) - {"progress"}


def test_samples_are_the_replicas_and_are_not_copied(decay):
    result = decay.run(n=40_000, samples=True)
    samples, x = result.samples, result.outputs["x"]
    assert (samples["replica"] == np.arange(40_000)).all() and not samples["status"].any()
    assert samples["x"] == pytest.approx(np.exp(-samples["u"]), rel=1e-5)
    assert (samples["x"].argmax(), samples["x"].max()) == (x.max_replica, x.max)
    assert not samples["x"].flags.owndata
    assert np.shares_memory(result.to_pandas("samples")["x"].to_numpy(), samples["x"])


def test_samples_stream_to_a_file(decay, tmp_path):
    decay.run(n=100, samples=tmp_path / "all.npy")
    assert np.load(tmp_path / "all.npy")["x"] == pytest.approx(decay.run(n=100, samples=True).samples["x"])


def test_frames(decay):
    result = decay.run(n=1000)
    outputs = result.to_pandas()
    assert list(outputs.index) == ["x", "u"] and outputs.loc["x", "p95"] == result.outputs["x"].quantiles["p95"]
    assert (result.to_pandas("traces").loc["x", "mean"] == result.traces["x"].mean).all()
    assert (result.to_pandas("densities").loc["x", "f"] == result.densities["x"].f).all()
    assert gs.Model.from_text("output y = ran()").run(n=10).to_pandas("traces").empty
    with pytest.raises(ValueError, match="`table` must be one of"):
        result.to_pandas("everything")


def test_save_and_out_write_the_folder(decay, tmp_path):
    result = decay.run(n=1000, out=tmp_path / "a")
    result.save(tmp_path / "b")
    for folder in [tmp_path / "a", tmp_path / "b"]:
        assert json.loads((folder / "result.json").read_text()) == result.to_dict()
        assert {"outputs.csv", "density-x.png", "report.html"} <= {file.name for file in folder.iterdir()}
    with pytest.raises(ValueError, match="(?s)not a folder.*`folder`"):
        result.save(tmp_path / "a" / "result.json")


def test_a_notebook_shows_tables_and_plots_and_text_stays_text(decay):
    from IPython.core.formatters import DisplayFormatter

    result = gs.Model.from_text(decay.text, "<b>old.shot").run(n=1000)
    shown, _ = DisplayFormatter().format(result)
    assert "1,000 replicas" in shown["text/plain"]
    page = shown["text/html"]
    assert "<table>" in page and page.count("<svg") == 2 and "<b>" not in page and "<html" not in page


def test_results_survive_pickling(decay):
    result = decay.run(n=100, samples=True)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.outputs, copy.to_dict(), repr(copy)) == (result.outputs, result.to_dict(), repr(result))
    assert (copy.samples["x"] == result.samples["x"]).all()
    assert pickle.loads(pickle.dumps(decay.sweep({"k": [1, 2]}, n=10)))[1].params["k"] == 2


def test_a_doubt_is_a_warning_at_the_callers_line(decay):
    with pytest.warns(gs.ResultWarning, match="step") as caught:
        result = decay.run(with_="method euler dt 0.25")
    assert caught[0].filename == __file__ and len(caught) == len(result.warnings)


def test_sweep(decay, tmp_path):
    sweep = decay.sweep({"k": np.array([1, 2]), "x0": "1..3:3"}, n=5000)
    assert [(point.params["k"], point.params["x0"]) for point in sweep] == [(k, x) for k in (1, 2) for x in (1, 2, 3)]
    for point in sweep:
        x = point.outputs["x"]
        assert abs(x.mean - point.params["x0"] * exact_mean(point.params["k"])) < 4 * x.se
    assert sweep.to_pandas().loc[(1, 2, "x"), "change"] == pytest.approx(sweep[0].outputs["x"].mean, rel=1e-5)
    assert "<svg" in sweep._repr_html_()
    sweep.save(tmp_path)
    assert json.loads((tmp_path / "result.json").read_text()) == sweep.to_dict()


def test_sensitivity():
    found = gs.Model.from_text("input a = ran(), b = ran(); output y = 3 * a + b").sensitivity(n=20_000)
    a = found.indices["y"]["a"]
    assert abs(a.first - 0.9) < 4 * a.first_se and abs(a.total - 0.9) < 4 * a.total_se
    assert found.to_pandas().loc[("y", "a"), "first"] == a.first and "<svg" in found._repr_html_()


def test_verify(decay):
    assert decay.verify(n=5000)
    coarse = decay.verify(n=5000, with_="method euler dt 0.25")
    assert not coarse and set(coarse.to_pandas().query("not ok")["kind"]) == {"step"}


def test_replay_is_the_runs_replica():
    model = gs.Model.from_text("input gift = uniform(1, 2); state x = 0; at 3 { x += gift }; time 0 to 5; output x")
    replay, gift = model.replay(47, seed=3), model.run(n=50, seed=3, precision="f64", samples=True).samples["gift"][47]
    assert (replay.inputs, replay.outputs, replay.failure) == ({"gift": gift}, {"x": gift}, None)
    assert (replay.events[0].time, replay.events[0].changes) == (3, {"x": (0, gift)})
    assert replay.to_pandas()["x"].iloc[-1] == gift and len(replay.to_pandas("events")) == 1


def test_target_se(decay):
    x = decay.run(target_se={"x": "0.1%"}).outputs["x"]
    assert 0.5e-3 < x.se / x.mean <= 1e-3


def test_saved_shards_merge_with_the_command_lines(decay, command, tmp_path):
    (tmp_path / "decay.shot").write_text(decay.text)
    command("run", "decay.shot", *["-n", "40k", "--set", "k=2", "--shard", "1/2", "--save", "1.shard"])
    decay.run(n=40_000, set={"k": 2}, shard=(2, 2), save=tmp_path / "2.shard")
    merged = gs.merge(tmp_path.glob("*.shard"))
    assert merged.outputs["x"].quantiles == decay.run(n=40_000, set="k=2").outputs["x"].quantiles
    with pytest.raises(ValueError, match="another study"):
        decay.run(n=40_000, set={"k": 3}, shard=(2, 2), save=tmp_path / "2.shard")


def test_check_wgsl_bench_and_models(decay):
    outline = decay.check(set={"k": 4})
    assert (outline.params["k"], outline.inputs, outline.outputs) == (4, ["u"], ["x", "u"])
    assert "@compute" in decay.wgsl()
    assert decay.bench(n=10)["warm_ms"] > 0
    assert gs.Model("cannon").name in gs.models()


def test_new_params_share_one_shader_on_the_gpu(decay, gpu):
    assert decay.wgsl(set={"k": 2}) == decay.wgsl(set={"k": 3})
    for k in [2, 3]:
        with warnings.catch_warnings(action="error"):
            result = decay.run(n=5000, set={"k": k}, backend="gpu")
        assert result.backend == "gpu" and abs(result.outputs["x"].mean - exact_mean(k)) < 4 * result.outputs["x"].se
