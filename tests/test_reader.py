import numpy as np
import pytest
import uproot

from hepgrove import HepgroveError
from hepgrove.events.baskets import FlatLeaf
from hepgrove.events.delphes import identify, open_delphes
from support import DATA, EVENTS, LEAVES, read_events, write_events


def assert_reads_like_uproot(path, branches, *, short_cut=True):
    with open_delphes(path, "Delphes", branches) as reader, uproot.open({path: "Delphes"}) as tree:
        n = tree.num_entries
        assert reader.n_entries == n
        assert all(isinstance(leaf, FlatLeaf) == short_cut for leaf in reader.leaves.values())
        ranges = [(0, n), (n // 3, 2 * n // 3), (n - 1, n), (1, 1), (min(1000, n), min(2000, n))]
        for start, stop in ranges:
            events = reader.read(start, stop)
            for name, leaves in branches.items():
                for leaf in leaves:
                    expected = tree[f"{name}.{leaf}"].array(entry_start=start, entry_stop=stop)
                    assert events[name][leaf].tolist() == expected.tolist()


def test_a_skim_written_by_root():
    assert_reads_like_uproot(EVENTS / "zz.00.root", LEAVES)


@pytest.mark.parametrize("compression", ["zlib", "lz4", "zstd", "lzma", "none"])
def test_every_compression(compression):
    assert_reads_like_uproot(
        DATA / f"delphes/{compression}.root", LEAVES | {"Jet": ["Tau[5]", "PT"]}
    )


def test_baskets_that_were_never_flushed_are_left_to_uproot():
    assert_reads_like_uproot(DATA / "delphes/unflushed.root", LEAVES, short_cut=False)


def test_a_tree_written_by_uproot_is_left_to_uproot(tmp_path):
    path = write_events(tmp_path / "a.root", read_events(EVENTS / "zz.00.root", 2500))
    assert_reads_like_uproot(path, LEAVES, short_cut=False)


@pytest.mark.parametrize(
    "name",
    [
        "samples/untouched/wz_pt100to250.root",
        "samples/untouched/wino_800_100_all_branches.root",
        "outside/delphes/yang_delphes342.root",
    ],
)
def test_files_as_delphes_writes_them(shared, name):
    more = {"Jet": ["Tau[5]", "PT", "Mass"], "Event": ["Number", "Weight"]}
    assert_reads_like_uproot(shared / name, LEAVES | more)


def test_a_branch_name_that_stands_twice(shared):
    path = shared / "outside/delphes/uproot-issue513.root"
    assert_reads_like_uproot(path, {"Particle": ["PID", "PT"], "Jet": ["PT"]})


def test_identity_holds_roots_uuid():
    with uproot.open(EVENTS / "zz.00.root") as file:
        assert identify(EVENTS / "zz.00.root").uuid == file.file.uuid.hex


@pytest.mark.parametrize("branch", ["Muon.PT", "Event.Weight"])
def test_a_damaged_basket_names_its_branch(tmp_path, branch):
    with uproot.open({EVENTS / "zz.00.root": "Delphes"}) as tree:
        at = tree[branch].member("fBasketSeek")[0] + 2000
    data = np.fromfile(EVENTS / "zz.00.root", dtype=np.uint8)
    data[at] ^= 1
    data.tofile(path := tmp_path / "damaged.root")
    with (
        pytest.raises(HepgroveError, match=rf"damaged\.root: is damaged in branch {branch}"),
        open_delphes(path, "Delphes", LEAVES) as reader,
    ):
        reader.read(0, reader.n_entries)
