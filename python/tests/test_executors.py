"""Runs over real worker processes equal a single run."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster

import grapeshot as gs


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        yield client


def assert_same(spread, single):
    for key in ["params", "replicas", "failed", "failures", "steps", "precision", "partial", "warnings"]:
        assert spread.to_dict()[key] == single.to_dict()[key]
    for name, whole in single.outputs.items():
        part = spread.outputs[name]
        assert (part.n, part.quantiles, part.max_replica) == (whole.n, whole.quantiles, whole.max_replica)
        assert [part.mean, part.sd, part.kurtosis] == pytest.approx([whole.mean, whole.sd, whole.kurtosis], rel=1e-9)
    for name, whole in single.traces.items():
        np.testing.assert_allclose(spread.traces[name].mean, whole.mean, rtol=1e-9)
        np.testing.assert_array_equal(spread.traces[name].paths, whole.paths)
    for name, whole in single.densities.items():
        np.testing.assert_allclose(spread.densities[name].f, whole.f, rtol=1e-6, atol=1e-9)
    np.testing.assert_equal(spread.samples, single.samples)


@pytest.mark.parametrize("more", [{}, {"samples": True, "paths": 2}, {"sampling": "sobol"}])
def test_dask(decay, client, more):
    options = {"n": 70_000, "seed": 5, "set": {"k": 1.5}, **more}
    assert_same(decay.run(executor=client.get_executor(), **options), decay.run(**options))


def test_workers_on_the_gpu(decay, client, gpu):
    spread = decay.run(n=40_000, backend="gpu", executor=client.get_executor())
    assert spread.backend == "gpu"
    assert_same(spread, decay.run(n=40_000, backend="gpu"))


def test_data_goes_out_with_the_model(client, tmp_path, monkeypatch):
    # The workers have another working folder, so these relative paths mean nothing to them.
    monkeypatch.chdir(tmp_path)
    for name, text in {"f.csv": "x,y\n0,0\n1,4\n", "g.csv": "x,y\n0,1\n1,2\n", "in.csv": "a\n1\n2\n3\n"}.items():
        (tmp_path / name).write_text(text)
    model = gs.Model.from_text('table f = "f.csv"; input a = 0, u = uniform(0, 1); output y = a * f(u)')
    for inputs in ["in.csv", {"a": np.arange(7)}]:
        options = {"n": 40_000, "inputs": inputs, "with_": 'table g = "g.csv"; output z = g(u)'}
        assert_same(model.run(executor=client.get_executor(), **options), model.run(**options))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="there is no SIGKILL")
def test_a_worker_is_killed_in_the_middle(decay, client):
    workers, killed = client.run(os.getpid), []

    def kill_a_busy_worker(share):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if share > 0 and busy and not killed:
            killed.append(workers[busy[0]])
            os.kill(killed[0], signal.SIGKILL)

    options = {"n": 1_000_000, "with_": "method rk4 dt 0.004"}
    spread = decay.run(executor=client.get_executor(), progress=kill_a_busy_worker, **options)
    assert killed
    assert_same(spread, decay.run(**options))


@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods())
def test_a_pool_of_processes(decay, start, tmp_path):
    single = decay.run(n=50_000)
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        assert_same(decay.run(n=50_000, executor=pool, shards=3, out=tmp_path), single)
    assert (tmp_path / "report.html").exists()


@pytest.mark.filterwarnings("ignore::grapeshot.ResultWarning")
def test_if_one_shard_needs_f64_all_take_it():
    model = gs.Model.from_text("input x = if replica == 39000 then 1e30 else ran(); output y = log(x * x + 1)")
    with ThreadPoolExecutor(2) as threads:
        spread = model.run(n=40_000, executor=threads)
    assert (spread.precision, spread.failed) == ("f64", 0)
    assert_same(spread, model.run(n=40_000))


def test_failures_come_back(client):
    model = gs.Model.from_text("input x = uniform(-0.01, 1); output y = sqrt(x)")
    results = []
    for executor in [client.get_executor(), None]:
        with pytest.raises(gs.ReplicasFailed) as caught:
            model.run(n=50_000, executor=executor)
        results.append(caught.value.result)
    assert_same(*results)


def test_ctrl_c_cancels_the_shards_that_wait(decay):
    def press(share):
        if share > 0:
            raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as threads, pytest.raises(KeyboardInterrupt) as caught:
        decay.run(n=10**8, executor=threads, shards=2000, progress=press)
    assert caught.value.result.partial and caught.value.result.replicas > 0


def test_mistakes_are_found_before_any_shard_goes_out(decay, client):
    closed = ThreadPoolExecutor(1)
    closed.shutdown()
    for options, error, words in [
        ({"set": {"q": 1}}, gs.ModelError, "`q`"),
        ({"n": 0}, ValueError, "`n`"),
        ({"shards": 0}, ValueError, "`shards`"),
        ({"target_se": {"x": 1}}, ValueError, "`target_se`"),
        ({"samples": "all.csv"}, ValueError, "`samples`"),
    ]:
        with pytest.raises(error, match=words):
            decay.run(executor=closed, **options)
    with pytest.raises(TypeError, match="get_executor"):
        decay.run(executor=client)
