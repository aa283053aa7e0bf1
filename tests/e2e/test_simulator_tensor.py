"""The simulator bites on the tensor cores too: each bug of planted/tensor.cuh is caught."""

import re

import pytest
from bench import BUILD, simulator

PLANTED = BUILD / "gpusim/planted-tensor"
ORDERS = [[], ["warps-backwards"], ["warps-random=1"]]

# Which of two threads runs first decides which of them is reported, and for what.
UNORDERED = "a barrier is missing|no thread has written before a barrier"
COPYING = "that cp_async is still filling"
LOADING = "that a TMA load is still filling"
MULTIPLYING = "that wgmma is still reading"
STORING = "that a TMA store is still reading"
UNFENCED = "fence_proxy_async is missing"
UNINITIALISED = "mbarrier_init, or the barrier after it, is missing"

BUGS = {
    "exchange": {
        "same_half": "a store at address .* may overlap with a store",
        "no_syncwarp": UNORDERED,
        "syncwarp_for_two_warps": UNORDERED,
        "named_barrier_of_others": UNORDERED,
        "named_barrier_too_large": "deadlock: it waits at bar_sync",
        "plain_add_among_atomics": "race in shared memory",
        "dynamic_unwritten": "thread 120: .* that no thread has written",
        "dynamic_overrun": "out of bounds: a store at offset 512",
        "dynamic_underrun": "out of bounds: offset -4",
        "listed_for_older_gpus": "cp_async_wait needs a kernel that is listed with SIMULATE_SM80",
    },
    "warp_product": {
        "no_cp_async_wait": COPYING,
        "cp_async_wait_too_lax": COPYING,
        "no_cp_async_commit": COPYING,
        "no_barrier_after_copy": f"{UNORDERED}|{COPYING}",
        "no_barrier_before_refill": f"may overlap with ldmatrix|{COPYING}",
        "no_zero_fill": "load out of bounds",
        "ldmatrix_conflict": "bank conflict in ldmatrix",
        "ldmatrix_misaligned": "misaligned access: ldmatrix",
        "lane_skips_mma": "while other lanes of its warp are at",
        "tiles_overrun": "out of bounds: cp_async",
    },
    "group_product": {
        "no_wait_before_wgmma": COPYING,
        "no_proxy_fence": UNFENCED,
        "fence_before_wait": UNFENCED,
        "fence_after_barrier": UNFENCED,
        "no_barrier_before_wgmma": UNORDERED,
        "no_wgmma_fence": "wgmma_fence is missing",
        "no_wgmma_commit": MULTIPLYING,
        "sums_read_in_flight": "wgmma (is )?in flight",
        "refill_in_flight": MULTIPLYING,
        "no_barrier_after_wgmma": f"{MULTIPLYING}|{COPYING}|may overlap with wgmma",
        "warp_skips_wgmma": "deadlock: it waits at wgmma_commit",
        "descriptor_by_warp": "give wgmma different operands",
    },
    "cluster_product": {
        "no_barrier_after_init": UNINITIALISED,
        "block_barrier_after_init": UNINITIALISED,
        "consumer_parity": f"{MULTIPLYING}|{LOADING}",
        "producer_parity": "deadlock: .* phase 0 lacks 4 of 4 arrivals",
        "too_few_bytes": LOADING,
        "too_many_bytes": "deadlock: .* lacks 0 of 1 arrivals and 16384 bytes",
        "too_few_arrivals": f"{MULTIPLYING}|{LOADING}",
        "no_wait_for_load": f"{LOADING}|no thread has written",
        "early_release": MULTIPLYING,
        "release_ignores_peer": f"{MULTIPLYING}|may overlap with wgmma",
        "unswizzled_descriptor": "the answer failed",
        "too_many_registers": "deadlock: it waits at setmaxnreg",
        "stmatrix_conflict": "bank conflict in stmatrix",
        "no_fence_before_store": UNFENCED,
        "no_barrier_before_store": UNORDERED,
        "no_wait_before_reuse": STORING,
        "no_barrier_before_reuse": f"{UNORDERED}|{STORING}",
        "no_wait_before_exit": "exits while a TMA store",
        "no_cluster_sync_before_exit": "a cluster_sync is missing",
        "store_on_mbarrier": "a store touches the mbarrier",
        "no_attribute": "the launch failed with 1$",
        "attribute_on_other_gpu": "the launch failed with 1$",
        "attribute_too_large": "cudaFuncSetAttribute failed with 1$",
        "odd_grid": "the launch failed with 912",
        "map_stride": "a stride must be a multiple of 16 bytes",
        "map_address": "the tensor's address must be a multiple of 16 bytes",
        "map_box_too_tall": "a side of the box must be from 1 to 256",
        "map_box_wider_than_swizzle": "must not be longer than the swizzle",
        "map_too_large": "store out of bounds",
        "map_of_freed_memory": "memory that is not this GPU's",
    },
    "small_steps": {
        "older_group_not_waited_for": "touches the sums of a wgmma in flight",
        "shapes_share_sums": "different shapes are in flight on the same sums",
        "descriptor_base_offset": "has a base offset",
        "warp_returns_before_wgmma": "warp 0 did not take part in wgmma_fence",
        "return_in_flight": "returns while a wgmma is in flight",
        "store_after_others_wgmma": "may overlap with wgmma",
        "store_after_others_ldmatrix": "may overlap with ldmatrix",
        "load_after_others_wait": "may overlap with a TMA load",
        "named_barrier_sizes_differ": r"bar_sync 1 is for \d+ threads here",
        "source_misaligned": "misaligned access: the source of cp_async",
        "box_misaligned": "tma_load needs a multiple of 128 bytes",
        "column_misaligned": "tma_load needs a column at a multiple of 16 bytes",
        "store_before_tensor": "tma_store cannot start before the tensor",
        "map_not_encoded": "a map that cuTensorMapEncodeTiled did not make",
        "parity_is_a_count": "is 0 or 1, not 2",
        "extra_arrival": "gets more than its 1 arrivals",
        "block_outside_cluster": "names block 2 of a cluster of 2",
        "exit_during_load": "exits while a TMA load",
        "exit_unaware_of_arrival": "exits while its cluster may still address it",
    },
}


def planted(bench, kernel, bug, *faults, status=0):
    run = bench.call([*simulator(2, *faults), PLANTED, kernel, bug], status)
    return run.stderr + run.stdout


@pytest.mark.parametrize("kernel", BUGS)
def test_a_kernel_without_a_bug_is_right_in_any_order(bench, kernel):
    for order in [*ORDERS, ["warps-random=2"]]:
        assert "gpusim" not in planted(bench, kernel, "none", *order)


@pytest.mark.parametrize("kernel", BUGS)
def test_each_planted_bug_is_caught_in_any_order(bench, kernel):
    for bug, pattern in BUGS[kernel].items():
        for order in ORDERS:
            assert re.search(pattern, planted(bench, kernel, bug, *order, status=1)), (bug, order)


def test_no_planted_bug_lacks_a_test(bench):
    listed = bench.call([*simulator(1), PLANTED, "bugs"]).stdout.split()
    assert sorted(listed) == sorted(bug for bugs in BUGS.values() for bug in bugs)


def test_the_orders_differ_and_a_seed_repeats_its_order(bench):
    orders = [*ORDERS, *([f"warps-random={seed}"] for seed in (1, 2, 3, 4))]
    said = [planted(bench, "exchange", "same_half", *order, status=1) for order in orders]
    assert "thread 1:" in said[0] and "thread 126:" in said[1]
    assert said[2] == said[3] and len(set(said[3:])) > 1


@pytest.mark.parametrize(
    ("kernel", "capability", "runs"),
    [
        ("exchange", 75, True),
        ("warp_product", 75, False),
        ("warp_product", 80, True),
        ("warp_product", 120, True),
        ("group_product", 89, False),
        ("group_product", 100, False),
    ],
)
def test_a_kernel_launches_only_where_it_has_code(bench, kernel, capability, runs):
    said = planted(bench, kernel, "none", f"capability={capability}", status=0 if runs else 1)
    assert ("the launch failed with 209" in said) != runs


@pytest.mark.parametrize(
    ("capability", "kibibytes"),
    [(75, 64), (80, 163), (86, 99), (89, 99), (90, 227), (100, 227), (120, 99)],
)
def test_shared_memory_has_the_limit_of_the_compute_capability(bench, capability, kibibytes):
    run = bench.call([*simulator(1, f"capability={capability}"), PLANTED, "limit"])
    assert int(run.stdout) == kibibytes << 10


def test_bank_conflicts_can_be_allowed(bench):
    assert "gpusim" not in planted(
        bench, "warp_product", "ldmatrix_conflict", "allow-bank-conflicts"
    )


def test_a_measured_kernel_that_uses_tma_takes_time_and_can_be_corrupt(bench):
    """warp_product does the same work, but is not measured."""
    unmeasured, measured = (
        float(planted(bench, kernel, "none").split()[0])
        for kernel in ("warp_product", "cluster_product")
    )
    assert measured > 2 * unmeasured
    assert "the answer failed" in planted(bench, "cluster_product", "none", "corrupt", status=1)
