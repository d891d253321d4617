"""What messages and reports offer to paste is read back as it was meant."""

import random

from runner.core.yaml_text import yaml_block, yaml_list, yaml_string
from runner.spec.reader import read_yaml

PIECES = [*"ab é10-+.,:#[]{}()'\"\\%*&!?|>=~\n", "null", "True", "0x1F", "1e3", ": ", " #"]


def texts():
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randint(1, 4))) for _ in range(4000)]


def read(text):
    root, problems = read_yaml(text, "spec.yaml")
    problems.raise_any()
    return root


def test_a_string_stays_a_string():
    for text in texts():
        assert read(f"k: [{yaml_string(text)}]").plain() == {"k": [text]}


def test_a_list_keeps_its_labels():
    every = texts()
    for labels in zip(every[::2], every[1::2], strict=True):
        assert tuple(each.text for each in read(f"k: {yaml_list(labels)}")["k"].each()) == labels


def test_a_block_keeps_its_keys_and_values():
    for text in texts():
        assert read(yaml_block("prior", {text: text})).plain() == {"prior": {text: text}}


def test_quotes_are_left_out_where_they_are_needless():
    assert yaml_list(["-99", "Air flow", "01", "true"]) == '[-99, Air flow, "01", "true"]'
    assert yaml_block("prior", {"b[x]": "normal(0, 1)"}) == "prior:\n  b[x]: normal(0, 1)"
