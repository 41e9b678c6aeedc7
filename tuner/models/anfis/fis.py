"""MATLAB's .fis text format, for Sugeno systems with one output."""

import configparser
import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from tuner.errors import InputError, counted, listing
from tuner.models.anfis.consequents import MOST_RULES_LISTED, ExplicitForm
from tuner.models.anfis.premises import RuleList
from tuner.models.anfis.rules import input_ranges, list_rules
from tuner.models.anfis.shapes import SHAPES, FuzzySet
from tuner.models.anfis.system import FARTHEST, FuzzySystem, Prior, Units

SHAPE_NAMES = {shape.fis_name: name for name, shape in SHAPES.items()}
FUNCTION = re.compile(r"'(?P<label>.*)'\s*:\s*'(?P<kind>\w+)'\s*,\s*\[(?P<parameters>[^]]*)\]")
RULE = re.compile(r"(?P<sets>[^,]*),(?P<output>[^(]*)\((?P<weight>[^)]*)\)\s*:\s*(?P<connective>[12])")


def write_fis(path: Path, system: FuzzySystem, names: list[str], output: str) -> None:
    if system.n_rules > MOST_RULES_LISTED:
        raise InputError(
            f"A .fis file lists every rule, and this model has over {MOST_RULES_LISTED:,}. "
            "Fit it with `clusters`, or with fewer sets or inputs."
        )
    rules, ranking = list_rules(system, None)
    ranges = input_ranges(system)
    *names, output = _plain_names([*names, output])
    lines = [
        "[System]",
        f"Name='{_plain_names([path.stem])[0]}'",
        "Type='sugeno'",
        "Version=2.0",
        f"NumInputs={len(names)}",
        "NumOutputs=1",
        f"NumRules={system.n_rules}",
        f"AndMethod='{rules.and_method}'",
        f"OrMethod='{rules.or_method}'",
        "ImpMethod='prod'",
        "AggMethod='sum'",
        "DefuzzMethod='wtaver'",
    ]
    for number, (name, span, sets) in enumerate(zip(names, ranges, rules.sets, strict=True), 1):
        functions = [(each.label, SHAPES[each.shape].fis_name, each.parameters) for each in sets]
        lines += _variable_lines(f"Input{number}", name, span, functions)

    slopes, intercepts = ranking.coefficients[:, :-1], ranking.coefficients[:, -1]
    middle, reach = intercepts + slopes @ ranges.mean(axis=1), np.abs(slopes) @ np.ptp(ranges, axis=1) / 2
    kind, table = ("linear", ranking.coefficients) if system.order else ("constant", intercepts[:, None])
    functions = [(f"rule{number}", kind, row) for number, row in enumerate(table, 1)]
    lines += _variable_lines("Output1", output, [(middle - reach).min(), (middle + reach).max()], functions)

    lines += ["", "[Rules]"]
    if not rules.antecedents.any():  # a lone rule: the format wants a condition, and any one will do
        rules.antecedents[:, 0] = 1
    for rule, numbers in enumerate(rules.antecedents.tolist()):
        weight, connective = _spaced([rules.importance[rule]]), 2 if rules.is_or[rule] else 1
        lines.append(f"{' '.join(map(str, numbers))}, {rule + 1} ({weight}) : {connective}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def read_fis(path: Path) -> tuple[FuzzySystem, list[str]]:
    """The system in a file, and its inputs' names."""
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, configparser.Error, InputError) as error:
        raise InputError(f"Cannot read {path} as a Sugeno .fis file: {error}") from error


def _variable_lines(
    section: str, name: str, span: Iterable[float], functions: list[tuple[str, str, np.ndarray]]
) -> list[str]:
    low, high = span
    if low == high:  # readers insist on a range with some width
        low, high = low - max(1, abs(low)), high + max(1, abs(high))
    lines = [
        "",
        f"[{section}]",
        f"Name='{name}'",
        f"Range=[{_spaced([low, high])}]",
        f"NumMFs={len(functions)}",
    ]
    labels = _plain_names([label for label, _, _ in functions])
    for number, (label, (_, kind, parameters)) in enumerate(zip(labels, functions, strict=True), 1):
        lines.append(f"MF{number}='{label}':'{kind}',[{_spaced(parameters)}]")
    return lines


def _spaced(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)


def _plain_names(names: list[str]) -> list[str]:
    """Distinct names of letters, digits and underscores: the format has no way to escape anything."""
    taken: dict[str, None] = {}
    for name in names:
        plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "unnamed"
        while plain in taken:
            plain += f"_{len(taken) + 1}"
        taken[plain] = None
    return list(taken)


def _parse(text: str) -> tuple[FuzzySystem, list[str]]:
    head, found, tail = text.partition("\n[Rules]")
    if not found:
        raise InputError("it has no [Rules] section.")
    parser = configparser.ConfigParser(delimiters="=", comment_prefixes=("%", "#"), interpolation=None)
    parser.read_file(line.strip() for line in head.split("\n"))

    _choice(parser, "Type", ["sugeno"])
    _choice(parser, "DefuzzMethod", ["wtaver"])
    if _count(parser, "System", "NumOutputs") != 1:
        raise InputError("only systems with one output are supported.")
    names, ranges, sets = [], [], []
    for number in range(1, _count(parser, "System", "NumInputs") + 1):
        section = f"Input{number}"
        names.append(_text(parser, section, "Name"))
        ranges.append(_numbers(_text(parser, section, "Range").strip("[]"), f"[{section}] Range", 2))
        sets.append([_fuzzy_set(*function) for function in _functions(parser, section)])
    outputs = [_consequent(len(names), *function) for function in _functions(parser, "Output1")]

    lines = [line for line in map(str.strip, tail.split("\n")) if line and line[0] not in "%#"]
    if len(lines) != (declared := _count(parser, "System", "NumRules")):
        raise InputError(f"NumRules is {declared:,}, but [Rules] has {len(lines):,}.")
    if len(lines) > MOST_RULES_LISTED:
        raise InputError(f"it has over {MOST_RULES_LISTED:,} rules.")
    rows = [_rule(f"rule {number}", line, sets, len(outputs)) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if row[1]]  # output 0 means that the rule says nothing about it
    if not any(weight for _, _, weight, _ in rows):
        raise InputError("no rule has both an output and a weight above 0.")
    antecedents, output_numbers, importance, is_or = map(np.array, zip(*rows, strict=True))
    methods = _choice(parser, "AndMethod", ["prod", "min"]), _choice(parser, "OrMethod", ["probor", "max"])
    premises = RuleList(sets, antecedents, importance, is_or, *methods)

    table = np.array(outputs)[output_numbers - 1]
    order = int(table[:, :-1].any())
    consequents = ExplicitForm(premises.counts, table if order else table[:, -1:], None)
    prior = Prior(np.zeros(consequents.table.shape[1]), np.zeros((1, len(table))))
    units = Units(np.zeros(len(names)), np.ones(len(names)))
    return FuzzySystem(premises, premises, consequents, prior, order, np.array(ranges), units), names


def _text(parser: configparser.ConfigParser, section: str, key: str) -> str:
    if not parser.has_option(section, key):
        raise InputError(f"[{section}] has no {key}." if section in parser else f"it has no [{section}].")
    return parser[section][key].removeprefix("'").removesuffix("'")


def _choice(parser: configparser.ConfigParser, key: str, supported: Collection[str]) -> str:
    if (value := _text(parser, "System", key).lower()) not in supported:
        raise InputError(f"{key} {value!r} is not supported, only {listing(supported)}.")
    return value


def _count(parser: configparser.ConfigParser, section: str, key: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text := _text(parser, section, key)):
        raise InputError(f"[{section}] {key} must be a whole number, not {text!r}.")
    return int(text)


def _numbers(text: str, place: str, count: int, padded: bool = False) -> np.ndarray:
    """Exactly `count` numbers. MATLAB pads a function's parameters with zeros."""
    try:
        numbers = np.array([float(word) for word in text.replace(",", " ").split()])
    except ValueError:
        numbers = np.array([math.nan])
    if padded and not numbers[count:].any():
        numbers = numbers[:count]
    if len(numbers) != count or not (np.abs(numbers) < FARTHEST).all():
        raise InputError(f"{place} needs {counted(count, 'finite number')}, not {text.strip()!r}.")
    return numbers


def _functions(parser: configparser.ConfigParser, section: str) -> Iterable[tuple[str, str, str, str]]:
    """The place, label, kind and parameters of each function of a variable."""
    for number in range(1, _count(parser, section, "NumMFs") + 1):
        place = f"[{section}] MF{number}"
        if not (match := FUNCTION.fullmatch("'" + _text(parser, section, f"MF{number}"))):
            raise InputError(f"{place} must look like 'low':'trimf',[0 1 2].")
        yield place, match["label"], match["kind"], match["parameters"]


def _fuzzy_set(place: str, label: str, kind: str, text: str) -> FuzzySet:
    if kind not in SHAPE_NAMES:
        raise InputError(f"{place}: {kind!r} is not supported, only {listing(SHAPE_NAMES)}.")
    shape = SHAPES[SHAPE_NAMES[kind]]
    parameters = _numbers(text, place, len(shape.roles), padded=True)
    if not shape.accepts(parameters):
        raise InputError(f"{place}: [{text}] is no valid {kind}: corners must ascend, and widths not be 0.")
    return FuzzySet(label, SHAPE_NAMES[kind], parameters)


def _consequent(inputs: int, place: str, _label: str, kind: str, text: str) -> np.ndarray:
    if kind == "constant":
        return np.append(np.zeros(inputs), _numbers(text, place, 1, padded=True))
    if kind == "linear":
        return _numbers(text, place, inputs + 1, padded=True)
    raise InputError(f"{place}: an output must be constant or linear, not {kind!r}.")


def _rule(
    place: str, line: str, sets: list[list[FuzzySet]], outputs: int
) -> tuple[np.ndarray, int, float, bool]:
    """A rule's set numbers, output number and weight, and whether it is joined by "or"."""
    if not (match := RULE.fullmatch(line)):
        raise InputError(f"{place} must look like '1 2, 1 (1) : 1', not {line!r}.")
    numbers = _numbers(match["sets"], f"{place}'s condition", len(sets))
    (output,) = _numbers(match["output"], f"{place}'s output", 1)
    (weight,) = _numbers(match["weight"], f"{place}'s weight", 1)
    if (numbers % 1).any() or output % 1:
        raise InputError(f"{place} has a hedge (a fractional set number), which is not supported.")
    if (np.abs(numbers) > [len(own) for own in sets]).any() or not 0 <= output <= outputs:
        raise InputError(f"{place} names a membership function that does not exist: {line!r}.")
    if not numbers.any():
        raise InputError(f"{place} has no condition.")
    if not 0 <= weight <= 1:
        raise InputError(f"{place}'s weight must lie from 0 to 1, not {weight:g}.")
    return numbers.astype(int), int(output), weight, match["connective"] == "2"
