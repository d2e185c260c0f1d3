"""Where the benchmark graphs' files come from, and their checksums."""

from pathlib import Path
from urllib.parse import quote

from ._download import DataHome, RemoteFile

_GITHUB = "https://raw.githubusercontent.com/"
_NIFTY = _GITHUB + "chirag126/nifty/6c270c5ec736c5138d455609112cf6dfcc63dcca/dataset/"
_FAIRGNN = _GITHUB + "EnyanDai/FairGNN/13cdca7627d7779a2396299cdc8edd3a790db7cc/dataset/"
_GUIDE = _GITHUB + "weihaosong/GUIDE/f79d3b58b8d9430ab0e11e57fc391521b9b47220/dataset/"
_LINKX = _GITHUB + "CUAI/Non-Homophily-Large-Scale/82f8f05c5c3ec16bd5b505cc7ad62ab5e09051e6/data/"
_NETTACK = _GITHUB + "danielzuegner/nettack/da8ec64b2444233ffa1a29b18e8abdfda2015679/data/"
_FOLDERS = {
    "german": _NIFTY + "german/",
    "bail": _NIFTY + "bail/",
    "credit": _NIFTY + "credit/",
    "nba": _FAIRGNN + "NBA/",
    "pokec": _FAIRGNN + "pokec/",
    "income": _GUIDE + "income/",
    "facebook100": _LINKX + "facebook100/",
    "citations": _NETTACK,
}
# SHA-256, but git blob ids for Pokec.
_CHECKSUMS = {
    "bail/bail.csv": "11a7c62be2b7aed7cb069624789755d5f57acc8b69580564e2401b084e2d5faf",
    "citations/citeseer.npz": "36e9a5bbe84eaa0c3c6b226f8b27450bb79246a5df22c375b3bacddb856efa8e",
    "citations/cora.npz": "398a5c8f949a4f2a3c8fb248f777d2756c654de714762d6a18c04eaa19a96271",
    "credit/credit.csv": "5d7a93f25a09dd1648c78b5e0c6a883ca832ee88259d89dfe1062e8c848bfe5d",
    "facebook100/Amherst41.mat": "3108e4b2edb01be05c5a61147583a40e61012820fff7eebe621dd26018caaf00",
    "facebook100/Johns Hopkins55.mat": (
        "fc7243bf257155df03afbc397ab34b5f8eb8e75f40cd1603398e207a033ef50f"
    ),
    "german/german.csv": "49cc549b1ca3f1650e3bdcd8cfce62313c763abfbcbf785d32b07fb76ae078ca",
    "german/german_edges.txt": "404d107384e05a14ce9befe04a710d7df0a7492095569dc35ffb5d47742ee300",
    "income/income.csv": "eba651aa5919a361985a5971f59acdd95ff022254493a505f8b4fe74008deb82",
    "income/income_edges.txt": "4922cf9b602a0099a89dca6ad9186f39121d0d09859686900cdfaf1f6c8e1a8a",
    "nba/nba.csv": "fe295195cff01f20b785fe9de1e24062123cb146bdae080ce8b3ea8315d45b80",
    "nba/nba_relationship.txt": "14c73245e5d6b6457cce7504e2bb0ded6b81155e25bf0e7d23793df7c01b4873",
    "pokec/region_job.csv": "c50552a998e224f9ee214fff80c249fb5cf40bf9",
    "pokec/region_job_relationship.txt": "0b346e3a3d8f42b4eb489984cbc178f3988b0eeb",
    "pokec/region_job_2.csv": "7f836f487358af4f0cbbb2b1204e41810a45cc74",
    "pokec/region_job_2_relationship.txt": "d0a0833805331cffb09a03820e70066990f15c10",
}


def fetch(path: str, data_home: DataHome, download_if_missing: bool) -> Path:
    """A verified copy of the file that has this ``path`` within the data home."""
    folder, name = path.split("/")
    remote = RemoteFile(path, _FOLDERS[folder] + quote(name), _CHECKSUMS[path])
    return remote.fetch(data_home, download_if_missing)
