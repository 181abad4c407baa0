"""`--data` as people really have it."""

import gzip
import json
import random
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from fp8swap.worker.evaluators.hub.data import documents, pool, reading
from fp8swap.worker.evaluators.hub.data.source import Sample, Source
from fp8swap.worker.faults import Refusal
from support import write_tree

TWO = [("good, café", "1"), ("bad", "0")]
ROWS = [{"text": text, "label": int(label)} for text, label in TWO]
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, contents, **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        source = Source(str(tmp_path / name), **options)
        return list(reading.read(source)), " ".join(source.notes())

    return write_and_read


@pytest.mark.parametrize(
    ("name", "contents", "want"),
    [
        ("a.csv", '\ufeffText,Label\r\n"good, café",1\r\n\r\n,\r\nbad,0\r\n', TWO),
        ("a.CSV", "\nid; LABEL ;Sentence\n7;1;good, café\n8;0;bad".encode("cp1252"), TWO),
        ("a.csv", "sep=;\rwords;label\rgood, café;1\rbad;0\r".encode("utf-16"), TWO),
        ("a.csv", 'My reviews, 2024\n\ntext,label\n" good, cafe\u0301 ",1\nbad,0\nTotal,1', TWO),
        ("a.csv", "id;tweet;stars;label\n1;good, café;4.5;1\n2;bad;1;0", TWO),
        ("a.csv.gz", gzip.compress('text,label\n"good, café",1\nbad,0'.encode(), mtime=0), TWO),
        ("a.csv", "body,label\nwhy,question\nadd,sum\n", [("why", "question"), ("add", "sum")]),
        ("a.csv", "text,label\nadd,0\nsum,1\n", [("add", "0"), ("sum", "1")]),
        ("a.csv", "text;label\ngood, café;1\ntext;label\nbad;0", TWO),
        ("a.txt", "text\tlabel\ngood, café\t1\nbad\t0", TWO),
        ("a.tsv", 'sentence\tlabel\n"so" he said\t1\n', [('"so" he said', "1")]),
        ("a.tsv", 'text\tlabel\n" a\t1\nb\t0\nc "\t1\n', [('" a', "1"), ("b", "0"), ('c "', "1")]),
        ("a.tsv", 'text\tlabel\n"two\nlines ""x"""\t1\n', [('two\nlines "x"', "1")]),
        ("a.csv", 'text,label\n"one,\ntwo",1\n', [("one,\ntwo", "1")]),
        ("a.csv", 'text\n"two\nlines"\n', [("two\nlines", None)]),
        ("a.csv", "comment\nwell, no\tquotes\n", [("well, no\tquotes", None)]),
        ("a.jsonl", '\ufeff{"TEXT": "good, café", "label": 1}\r\n\r\n' + lines(ROWS[1]), TWO),
        ("a.json", '["one", {"text": "two"}]', [("one", None), ("two", None)]),
        ("a.json", lines(*ROWS), TWO),
        ("a.txt", lines(*ROWS), TWO),
        ("a.json", json.dumps({"version": 1, "data": ROWS}, indent=1), TWO),
        ("a.json", json.dumps({"rows": [{"row": row} for row in ROWS]}), TWO),
        ("a.json", json.dumps({"train": ROWS[:1], "test": ROWS}), TWO),
        ("a.json", json.dumps(dict(enumerate(ROWS))), TWO),
        ("a.json", '{"text": {"0": "good, café", "1": "bad"}, "label": {"0": 1, "1": 0}}', TWO),
        ("a.json", '{"text": ["good, café", "bad"], "label": [1, 0]}', TWO),
        ("a.json", json.dumps({"columns": ["text", "label"], "data": TWO}), TWO),
        ("a.txt", b"\xef\xbb\xbfone\r\n\r\n two \r\n", [("one", None), ("two", None)]),
    ],
)
def test_data_is_read_as_people_save_it(name, contents, want, read):
    assert [(s.text, s.label) for s in read(name, contents)[0]] == want


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.jsonl", lines({"prompt": "Hi", "messages": TURNS})),
        ("a.json", '[{"conversations": [{"from": "human", "value": "Hi"}, '
         '{"from": "gpt", "value": "Hello."}]}]'),
        ("a.jsonl", lines([{"role": "user", "content": [{"text": "Hi"}]}, TURNS[1]], TURNS)),
        ("a.jsonl", lines({"instruction": "Hi", "input": "", "output": "Hello."})),
        ("a.jsonl", lines({"prompt": TURNS[:1], "completion": TURNS[1:]})),
        ("a.jsonl", lines({"prompt": "Hi", "chosen": TURNS})),
        ("a.csv", f'messages\n"{TURNS}"\n'),
        ("a.csv", "source,target\nHi,Hello.\n"),
    ],
)  # fmt: skip
def test_conversations_become_messages(name, contents, read):
    sample = read(name, contents, takes_answers=True)[0][0]
    assert (json.loads(sample.chat), sample.text, sample.answer) == (TURNS, "Hi", "Hello.")


@pytest.mark.parametrize(
    ("record", "columns", "want"),
    [
        ({"question": "Q", "sentence": "S", "label": 1}, [], Sample("Q", "S", label="1")),
        ({"question": "Q", "passage": "P", "answer": True}, [], Sample("Q", "P", label="True")),
        ({"input_ids": [4, 5], "labels": [4, 5]}, [], Sample(tokens=(4, 5))),
        (
            {"t": {"en": "a", "de": "b"}, "y": 2},
            ["t.de", "en", "label=Y"],
            Sample("b", "a", label="2"),
        ),
    ],
)
def test_columns_get_their_roles(record, columns, want, read):
    assert read("a.jsonl", lines(record), chosen_columns=columns)[0] == [want]


def test_an_instruction_keeps_its_input(read):
    record = {"instruction": "Add", "input": "1, 2", "output": "3"}
    (sample,), notes = read("a.jsonl", lines(record), takes_answers=True)
    assert (sample.whole(), notes) == ("Add\n\n1, 2\n3", "")


def test_what_is_left_out_is_said(read):
    samples, notes = read("a.csv", "Export\ntitle,text,label\nA,one,1\nB,,0\nC, ,0\nD,two\n")
    assert [sample.text for sample in samples] == ["one", "two"]
    assert notes == (
        "Columns of a.csv that are not used: title. --column chooses them. "
        "Lines above the header are not used (a.csv: line 1). "
        "Rows with no text are left out (a.csv: line 4 and 1 more). "
        "Rows with fewer fields than the header are read as far as they go (a.csv: line 6)."
    )


@pytest.mark.parametrize(
    ("name", "contents", "options", "message"),
    [
        ("a.csv", "x,y\na,b", {}, "no column 'text', only x, y. Pass --column"),
        ("a.csv", "text\na", {"chosen_columns": ["body"]}, "no column 'body'.*one of: text"),
        ("a.csv", "text\na", {"chosen_columns": ["txet=text"]}, "ROLE=NAME"),
        ("a.csv", "text\na", {"split": "test"}, "has no splits"),
        ("a.csv", "label,text\n1,A warm, funny film\n", {}, "line 2, has 3 fields"),
        ("a.csv", 'text,label\n"a, b",1\n"open,1\nc,0', {}, "line 3, has faulty quotes"),
        ("a.csv", "A warm film\nDull\n", {}, "a header or a sample"),
        ("a.csv", "How do I reset it,question\nIt broke,fault", {}, "a header or a sample"),
        ("a.csv", "why,question\nhow,question", {}, "a header or a sample"),
        ("a.csv", "body,type\nwhy,question\nbroke,fault", {}, "only body, type. Pass --column"),
        ("a.csv", "text,label\na,1\nTotal,5", {}, "line 3, may be a row of totals"),
        ("a.jsonl", lines({"label": 1, "stars": "4.5"}, ROWS[0]), {}, "only label, stars"),
        ("a.csv", "text,Text\na,b\n", {}, "two columns named 'Text'"),
        ("a.csv", "```csv\ntext\na\n```", {}, "code fence"),
        ("a.jsonl", '{"text": "a"}\n{"text', {}, "line 2, is not JSON"),
        ("a.jsonl", '{"text": ["a", "b"]}\n' * 2, {}, "line 1, has a list in 'text'"),
        ("a.json", '{"x": ["a"], "y": ["b"]}', {}, "--data-split with one of: x, y"),
        ("a.txt", "\n \n", {}, "has no text"),
        ("a.txt", "Хороший фильм".encode("cp1251"), {}, "--encoding"),
        ("a.txt", "Un café très bon\nun caf".encode() + b"\xc3", {}, "cut off"),
        ("a.txt", "two words".encode("utf-16-le"), {}, "no byte-order mark"),
        ("a.txt.gz", gzip.compress(b"words" * 9, mtime=0)[:-9], {}, "Cannot read"),
        ("a.parquet", "PAR1\0", {}, "as Parquet"),
    ],
)
def test_bad_data_is_explained(name, contents, options, message, read):
    with pytest.raises(Refusal, match=message):
        read(name, contents, **options)


def test_a_text_file_is_text_even_where_it_prints_messages(read):
    line = repr([{"role": "user", "content": "Hi"}])
    (sample,), notes = read("a.txt", line)
    assert (sample.text, sample.chat) == (line, None)
    assert "read as text" in notes


def test_an_encoding_can_be_named(read):
    assert read("a.txt", "好电影".encode("gbk"), encoding="gbk")[0] == [Sample("好电影")]


def test_parquet_and_datasets_are_read(tmp_path):
    import datasets

    (tmp_path / "files").mkdir()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "files/test.parquet")
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(ROWS[1:]), tmp_path / "files/train.parquet"
    )
    named = datasets.Dataset.from_list(ROWS).cast_column(
        "label", datasets.ClassLabel(names=["n", "p"])
    )
    named.save_to_disk(tmp_path / "saved")
    named.to_parquet(tmp_path / "named.parquet")

    for name, split, want, classes in [
        ("files", None, TWO, {}),
        ("files", "train", TWO[1:], {}),
        ("saved", None, TWO, {"label": ["n", "p"]}),
        ("named.parquet", None, TWO, {"label": ["n", "p"]}),
    ]:
        source = Source(str(tmp_path / name), split=split)
        assert [(s.text, s.label) for s in reading.read(source)] == want
        assert source.class_names == classes


@pytest.mark.parametrize(
    "words",
    [
        {"a.txt": "one", "b.txt": "two"},
        {"1-2.trans.txt": "a one\nb two\n"},
        {"metadata.csv": "file_name,transcription\na.wav,one\nb.FLAC,two\n"},
    ],
)
def test_clips_get_their_transcripts(words, tmp_path):
    write_tree(tmp_path, {"a.wav": b"", "b.FLAC": b"", "._a.wav": b"", **words})
    source = Source(str(tmp_path), "audio", takes_answers=True)
    got = [(sample.media, sample.answer) for sample in reading.read(source)]
    assert got == [(tmp_path / "a.wav", "one"), (tmp_path / "b.FLAC", "two")]
    assert list(source.notes()) == []


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_a_large_file_is_streamed(name, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_MOST_CHARACTERS", 1 << 16)
    monkeypatch.setattr(pool, "_MOST_COUNTED", 100)
    rows = [{"text": f"{number} " + "word " * 2000} for number in range(5000)]
    texts = {
        "a.jsonl": lambda: lines(*rows),
        "a.json": lambda: json.dumps({"about": {"year": 1}, "data": rows}),
        "a.csv": lambda: "text\n" + "\n".join(row["text"] for row in rows),
    }
    size = (tmp_path / name).write_text(texts[name]())

    tracemalloc.start()
    found = pool.gather(reading.read(Source(str(tmp_path / name))), 3, None, is_remote=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert [sample.text[:2] for sample in found.take(3)] == ["0 ", "1 ", "2 "]
    assert not found.is_whole
    assert peak < size / 2


def test_a_few_samples_stand_for_a_labelled_file_in_any_order():
    rows = [Sample(f"text {n}", label="abbbcccccc"[n // 100]) for n in range(1000)]
    drawn = []
    for order in (rows, random.Random(0).sample(rows, len(rows))):
        found = pool.gather(order, 60, None, is_remote=False)
        drawn.append([set(found.take(20)), set(found.take(20))])

    (measured, held_out), again = drawn
    assert again == [measured, held_out]
    assert not measured & held_out
    for part in (measured, held_out):
        assert sorted(sample.label for sample in part) == list("aa" + "b" * 6 + "c" * 12)
