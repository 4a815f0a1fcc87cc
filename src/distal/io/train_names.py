"""What people call the columns and variables that hold spikes."""


def _spellings(*words: str) -> tuple[str, ...]:
    endings = ("", "s", " id", " ids", " number", " num", " no", " nr", " index", " idx", " name")
    return tuple(word + ending for word in words for ending in endings)


TIME = ("spike time", "spike times", "time", "times", "timestamp", "timestamps", "t", "spikes")
VALUE = ("value", "values", "interval", "intervals", "isi", "isis")
NEURON = (
    *_spellings("neuron", "unit", "cell", "cluster", "sender", "train", "spike cluster"),
    *("gid", "gids", "node id", "node ids"),
)
OWNERS = (
    _spellings("subject", "animal"),
    _spellings("session"),
    _spellings("replica"),
    _spellings("channel", "electrode", "tetrode"),
    NEURON,
)
TRIAL = _spellings("trial", "sweep", "repetition", "repeat", "epoch")
TRIAL_SETS = (_spellings("block"), _spellings("condition"), _spellings("stimulus"))
KNOWN = (*TIME, *VALUE, *TRIAL, *(name for names in OWNERS for name in names))
