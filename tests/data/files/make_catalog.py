"""Write formats.sas7bcat.gz with ReadStat's writer, which pyreadstat holds but does not wrap."""

import ctypes as c
import gzip
from pathlib import Path

from pyreadstat import _readstat_writer

FORMATS = {
    "AMOUNT": {1: "None", 2: "Some", 3: "Many"},
    "Q1F": {1: "Nein", 2: "Teils", 3: "Ja", 8: "Weiß nicht"},
    "SATISFACTION": {1: "Low", 2: "Medium", 3: "High"},
    "$SEX": {"f": "Woman", "m": "Man"},
}
TEXT, DOUBLE = 0, 5

readstat = c.CDLL(_readstat_writer.__file__)
readstat.readstat_writer_init.restype = readstat.readstat_add_label_set.restype = c.c_void_p
writer = c.c_void_p(readstat.readstat_writer_init())
for name, labels in FORMATS.items():
    kind = TEXT if name.startswith("$") else DOUBLE
    label_set = c.c_void_p(readstat.readstat_add_label_set(writer, kind, name.encode()))
    for code, label in labels.items():
        if kind == TEXT:
            readstat.readstat_label_string_value(label_set, code.encode(), label.encode())
        else:
            readstat.readstat_label_double_value(label_set, c.c_double(code), label.encode())
with gzip.open(Path(__file__).with_name("formats.sas7bcat.gz"), "wb") as stream:
    handler = c.CFUNCTYPE(c.c_ssize_t, c.c_void_p, c.c_size_t, c.c_void_p)
    write = handler(lambda data, size, _: stream.write(c.string_at(data, size)))
    readstat.readstat_set_data_writer(writer, write)
    assert readstat.readstat_begin_writing_sas7bcat(writer, None) == 0
    assert readstat.readstat_end_writing(writer) == 0
