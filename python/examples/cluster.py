"""Runs one ensemble on the workers of a Dask cluster."""

from dask.distributed import Client, LocalCluster

import grapeshot as gs

if __name__ == "__main__":
    # For many machines, give `Client` the address of their scheduler instead.
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        result = gs.Model("lorenz").run(n=50_000, executor=client.get_executor())
    print(result)
