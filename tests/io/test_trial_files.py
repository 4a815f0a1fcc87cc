"""What the columns of a table of trials are taken to mean."""

import numpy as np
import pandas as pd
import pytest

import distal as dl
from distal.io import read_trials
from trial_tables import LAYOUTS, WITHOUT_SIDES, save, simulated, trials_for

GRADED = simulated(600, levels=(0.03, 0.06, 0.12, 0.25), start=0.2)
LATE = GRADED.rt > 1.2
ONE_LEVEL = simulated(300, levels=(0.1,))
PLAIN = GRADED[["strength", "correct", "rt"]]


@pytest.fixture
def read(tmp_path):
    def run(table, **options):
        pd.DataFrame(table).to_csv(tmp_path / "trials.csv", index=False)
        return read_trials(tmp_path / "trials.csv", **options)

    return run


def assert_same(found, expected, columns):
    assert list(found) == columns
    np.testing.assert_allclose(found.to_numpy(float), expected[columns].to_numpy(float), atol=1e-9)


def named(signs, negative, positive):
    return np.where(signs > 0, positive, negative)


@pytest.mark.parametrize("deadline", [np.inf, 1.2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_back_the_trials_that_ended_in_time(layout, deadline, tmp_path):
    trials = trials_for(layout, 400, seed=2)[0]
    found = read_trials(save(layout, trials, tmp_path / "trials.csv", deadline))
    trials = trials[trials.rt <= deadline]
    if layout in WITHOUT_SIDES:
        assert (found.pop("condition") == "easy").tolist() == (trials.strength > 0.1).tolist()
        assert_same(found, trials.assign(strength=1), ["strength", "correct", "rt"])
        return
    if layout == "signed":
        # Nothing there says which side was to be chosen at strength 0.
        blank = trials.strength == 0
        trials = trials.assign(
            side=trials.side.mask(blank, 0), correct=trials.correct.mask(blank, trials.choice > 0)
        )
    assert_same(found, trials, ["strength", "correct", "rt", "side"])


FORMS = {
    "semicolons.csv": lambda t, path: t.to_csv(path, sep=";", decimal=",", index=False),
    "title.csv": lambda t, path: path.write_text("Monkey N, day 3\n\n" + t.to_csv(index=False)),
    "names.tsv": lambda t, path: t.set_axis(["COH", "Acc", "Reaction Time"], axis=1).to_csv(
        path, sep="\t"
    ),
    "bare_ms.csv": lambda t, path: t.assign(rt=(1000 * t.rt).round()).to_csv(path),
    "ms.csv": lambda t, path: t.assign(**{"RT (ms)": 1000 * t.rt}).drop(columns="rt").to_csv(path),
    "words.csv": lambda t, path: t.assign(correct=named(t.correct, "Error", "Correct")).to_csv(
        path
    ),
    "feedback.csv": lambda t, path: t.assign(correct=named(t.correct, -1, 1)).to_csv(path),
    "minus.csv": lambda t, path: t.assign(correct=named(t.correct, "\u22121.0", "1.0")).to_csv(
        path
    ),
    "instruction.csv": lambda t, path: pd.concat([pd.DataFrame({"key": ["space"]}), t]).to_csv(
        path
    ),
    "book.xlsx": lambda t, path: t.to_excel(path, startrow=2),
}


@pytest.mark.parametrize("name", FORMS)
def test_tables_as_people_save_them(name, tmp_path):
    FORMS[name](PLAIN, tmp_path / name)
    pd.testing.assert_frame_equal(read_trials(tmp_path / name), PLAIN)


MARKED_WRONG = 1 * (GRADED.correct & ~LATE)
MISSES = {
    "blank": {"rt": GRADED.rt.mask(LATE), "correct": (1 * GRADED.correct).mask(LATE)},
    "blank and wrong": {"rt": GRADED.rt.mask(LATE), "correct": MARKED_WRONG},
    "a third outcome": {"rt": GRADED.rt.mask(LATE), "correct": MARKED_WRONG.mask(LATE, 2)},
    "a word": {"rt": GRADED.rt.astype(object).mask(LATE, "too slow")},
    "the deadline": {"rt": GRADED.rt.mask(LATE, 1.21)},
    **{f"{code}": {"rt": GRADED.rt.mask(LATE, code)} for code in (999, -999, -1, 0, np.inf)},
    "999 ms": {"rt": (1000 * GRADED.rt).round().replace(999, 999.000_000_1).mask(LATE, 999)},
}


@pytest.mark.parametrize("name", MISSES)
def test_missed_trials_are_left_out_and_counted(read, name):
    found = read(PLAIN.assign(**MISSES[name]))
    assert_same(found, GRADED[~LATE], list(PLAIN))
    assert f"Left out {LATE.sum()} of 600 trials with no response" in str(found.attrs["notes"])


def test_a_run_of_slowest_trials_that_are_all_wrong_timed_out(read):
    gave_up = 1.21 + np.random.default_rng(1).uniform(0, 0.017, 600)
    found = read(PLAIN.assign(rt=GRADED.rt.mask(LATE, gave_up), correct=MARKED_WRONG))
    assert_same(found, GRADED[GRADED.rt <= GRADED.rt[MARKED_WRONG == 1].max()], list(PLAIN))


def test_a_choice_without_a_time_is_kept(read):
    table = PLAIN.assign(rt=PLAIN.rt.mask(PLAIN.index < 50))
    assert_same(read(table), table, list(PLAIN))


@pytest.mark.parametrize(
    ("stimuli", "responses", "judged"),
    [
        ((1, 2), (1, 2), True),
        ((1, 2), (1, 2), False),
        ((0, 1), (0, 1), False),
        ((-1, 1), (0, 1), False),
        ((3, 7), (3, 7), True),
        (("car", "face"), ("f", "j"), True),
        ((180, 0), ("left", "right"), False),
    ],
)
def test_two_categories_are_sides_and_no_strengths(read, stimuli, responses, judged):
    t = ONE_LEVEL
    table = {"stimulus": named(t.side, *stimuli), "response": named(t.choice, *responses)}
    found = read(table | {"rt": t.rt} | ({"accuracy": t.correct} if judged else {}))
    assert_same(found, t.assign(strength=1), ["strength", "correct", "rt", "side"])


def test_the_code_of_a_missed_trial_does_not_make_categories_strengths(read):
    t, missed = ONE_LEVEL, ONE_LEVEL.index < 30
    stimulus = np.where(missed, 9, named(t.side, 0, 1))
    found = read({"stimulus": stimulus, "correct": t.correct, "rt": t.rt.mask(missed, -1)})
    assert set(found["strength"]) == {1}


def test_numbers_under_stimulus_are_strengths_if_larger_ones_are_easier(read):
    percent = (100 * GRADED.strength).round()
    table = PLAIN.drop(columns="strength").assign(stimulus=percent)
    assert read(table)["strength"].tolist() == percent.tolist()
    shuffled = table.assign(stimulus=percent.map({3: 205, 6: 307, 12: 101, 25: 102}))
    with pytest.raises(dl.ArgumentError, match="--condition 'stimulus'"):
        read(shuffled)
    assert read(shuffled, condition="stimulus")["condition"].nunique() == 4


@pytest.mark.parametrize("options", [{}, {"strength": "difficulty"}])
def test_names_are_conditions_however_they_are_typed(read, options):
    names = named(GRADED.strength - 0.1, "dur", "ais\u00e9").astype(object)
    table = PLAIN.drop(columns="strength")
    typed = [[own, own.upper(), f"{own}.", own.replace("\u00e9", "e\u0301")] for own in names]
    found = read(table.assign(difficulty=[own[n % 4] for n, own in enumerate(typed)]), **options)
    assert found["condition"].cat.codes.tolist() == (names == "dur").tolist()


def test_a_neutral_strength_in_the_middle_is_named_and_can_be_given(read):
    table = PLAIN.assign(strength=(50 + 100 * GRADED.strength * GRADED.side).round())
    with pytest.raises(dl.ArgumentError, match=r"--neutral 50\b"):
        read(table)
    expected = GRADED.assign(strength=100 * GRADED.strength)
    assert_same(read(table, neutral=50), expected, ["strength", "correct", "rt", "side"])


def test_keys_that_swap_between_subjects(read):
    subject = GRADED.index % 2
    keys = named(GRADED.choice * (1 - 2 * subject), "f", "j")
    table = PLAIN.assign(strength=GRADED.strength * GRADED.side, response=keys, subject=subject)
    assert_same(read(table).drop(columns="group"), GRADED, ["strength", "correct", "rt", "side"])


def test_a_column_called_correct_can_hold_the_key_to_press(read):
    keys = {"correct": named(GRADED.side, "f", "j"), "response": named(GRADED.choice, "f", "j")}
    assert_same(read(PLAIN.assign(**keys)), GRADED, ["strength", "correct", "rt", "side"])


def test_a_column_of_errors_is_turned_round(read):
    table = PLAIN.drop(columns="correct").assign(error=1 - PLAIN.correct)
    assert_same(read(table, correct="error"), PLAIN, list(PLAIN))


def test_groups_and_filters(read):
    table = PLAIN.assign(subject=np.repeat(["s10", "s2"], 300), session=PLAIN.index % 3)
    assert read(table).attrs["groups"] == {"s2": {"subject": "s2"}, "s10": {"subject": "s10"}}
    assert "group" not in read(table, by="none")
    both = read(table, by="subject,session").attrs["groups"]
    assert (len(both), both["s2, 1"]) == (6, {"subject": "s2", "session": 1})
    found = read(table, where=["session>0", "subject!=s2", "strength=0.03,0.25"])
    kept = table.query("session > 0 and subject != 's2' and strength in (0.03, 0.25)")
    assert_same(found, kept, list(PLAIN))


def test_practice_is_left_out_unless_asked_for(read):
    table = PLAIN.assign(phase=np.where(PLAIN.index < 40, "Practice", "test"))
    assert (len(read(table)), len(read(table, practice=True))) == (560, 600)


@pytest.mark.parametrize("keys", [(",", "."), ("-", "+"), ("['.']", "['x']")])
def test_punctuation_can_be_a_key(read, keys):
    table = {"corrAns": named(GRADED.side, *keys), "response": named(GRADED.choice, *keys)}
    found = read(PLAIN.drop(columns="correct").assign(**table))
    assert_same(found, GRADED, ["strength", "correct", "rt", "side"])


@pytest.mark.parametrize("mark", ".-")
def test_punctuation_beside_two_keys_is_no_response(read, mark):
    found = read(PLAIN.assign(response=np.where(LATE, mark, named(GRADED.choice, "f", "j"))))
    assert_same(found, GRADED[~LATE], ["strength", "correct", "rt", "side"])


def test_punctuation_on_the_rows_between_trials_is_no_label(read):
    table = GRADED.drop(columns="correct").assign(side=named(GRADED.side, "left", "right"))
    table = table.assign(choice=named(GRADED.choice, "f", "j"))
    between = pd.DataFrame("-", table.index, table.columns)
    found = read(pd.concat([between, table]).sort_index(kind="stable"))
    assert_same(found, GRADED, ["strength", "correct", "rt", "side"])


@pytest.mark.parametrize("withheld", ["-", "nothing"])
def test_a_choice_that_never_has_a_time_is_a_withheld_response(read, withheld):
    response, rt = named(GRADED.choice, withheld, "space"), PLAIN.rt.where(GRADED.choice > 0)
    with pytest.raises(dl.ArgumentError, match="go/no-go"):
        read(PLAIN.assign(response=response, rt=rt))


def test_none_can_name_a_condition_or_a_group(read):
    cues = np.array(["None", "valid", "invalid"])[PLAIN.index % 3].tolist()
    table = PLAIN.drop(columns="strength")
    assert read(table.assign(condition=cues))["condition"].tolist() == cues
    assert read(PLAIN.assign(cue=cues), by="cue")["group"].tolist() == cues


@pytest.mark.parametrize(
    ("column", "jitter"), [("subject", 0), ("subject", 0.017), ("deadline", 0)]
)
def test_deadlines_that_differ_and_are_written_as_the_time(read, column, jitter):
    limit = np.where(PLAIN.index % 2, 0.9005, 1.3005)
    late = PLAIN.rt > limit
    gave_up = limit + np.random.default_rng(1).uniform(0, jitter, 600)
    table = PLAIN.assign(rt=PLAIN.rt.mask(late, gave_up), correct=PLAIN.correct & ~late)
    found = read(table.assign(**{column: limit}))
    if jitter:
        # An error that is slower than any correct choice cannot be told from a late trial.
        late = table.rt > table.rt.where(table.correct).groupby(limit).transform("max")
    assert_same(found[list(PLAIN)], PLAIN[~late], list(PLAIN))


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), ("no", "yes")])
def test_a_column_called_correct_may_hold_answers_that_look_like_truths(read, labels):
    table = PLAIN.assign(response=named(GRADED.choice, *labels))
    columns = ["strength", "correct", "rt", "side"]
    assert_same(read(table.assign(correct=named(GRADED.correct, *labels))), GRADED, columns)
    table = table.assign(correct=named(GRADED.side, *labels))
    with pytest.raises(dl.ArgumentError, match="--side 'correct'"):
        read(table)
    assert_same(read(table, side="correct"), GRADED, columns)


def test_a_program_that_was_not_given_the_answers_calls_every_trial_wrong(read):
    table = LAYOUTS["psychopy"](GRADED, np.zeros(600, bool)).assign(**{"key_resp.corr": 0})
    table.iloc[0, table.columns.get_loc("key_resp.corr")] = np.nan
    with pytest.raises(dl.ArgumentError, match="--correct none"):
        read(table)
    assert_same(read(table, correct="none"), GRADED, ["strength", "correct", "rt", "side"])


@pytest.mark.parametrize("code", [-999, 999, 99])
def test_a_code_among_the_strengths_is_no_strength(read, code):
    lost = PLAIN.index % 60 == 0
    found = read(PLAIN.assign(strength=PLAIN.strength.mask(lost, code)))
    assert_same(found, PLAIN[~lost], list(PLAIN))
    percent = (100 * PLAIN.strength).round().replace(25, 99)
    assert read(PLAIN.assign(strength=percent))["strength"].tolist() == percent.tolist()


def test_the_intensity_of_a_psychopy_staircase_is_the_strength(read):
    table = {"trials.intensity": GRADED.strength, "trials.response": 1 * GRADED.correct}
    table |= {"resp.keys": named(GRADED.choice, "left", "right"), "resp.rt": GRADED.rt}
    found = read(table | {"resp.corr": 1 * GRADED.correct})
    assert_same(found, GRADED, ["strength", "correct", "rt", "side"])


CHOICES = pd.DataFrame(
    {"contrast": GRADED.strength * GRADED.side, "response": GRADED.choice, "rt": GRADED.rt}
)
GO = PLAIN.index % 20 > 0
REFUSED = [
    (PLAIN.rename(columns={"strength": "dots"}), {}, "'dots'.*--strength"),
    (PLAIN.drop(columns="correct"), {}, "--correct or --choice"),
    (PLAIN.assign(correct=PLAIN.correct + 1), {}, "expected 1 or 0"),
    (PLAIN.assign(rt=PLAIN.rt.astype(object).mask(PLAIN.index == 5, "?")), {}, "line 7, column"),
    (PLAIN.assign(rt=50 * PLAIN.rt), {}, "--time-unit"),
    (PLAIN.rename(columns={"rt": "rt_ms"}), {}, "--time-unit"),
    (PLAIN.assign(rt=PLAIN.rt.cumsum()), {}, "--onset"),
    (PLAIN.rename(columns={"correct": "choice"}), {}, "strengths have one sign"),
    (CHOICES.assign(response=GRADED.correct), {}, "add --correct 'response'"),
    (CHOICES.assign(response=named(GRADED.index % 2, "a", "b")), {}, "which choice is which"),
    (CHOICES.assign(response=GRADED.index % 3), {}, "must hold two choices"),
    (CHOICES.assign(response=["(1)", *GRADED.choice[1:]]), {}, "line 2.*no number"),
    (PLAIN.assign(correct=1, rt=PLAIN.rt.where(GO), response=named(GO, "", "g")), {}, "no-go"),
    (PLAIN.assign(subject=["", *"a" * 599]), {}, "line 2.*--by none"),
    (PLAIN, {"where": "rt<1"}, "--max-rt"),
    (PLAIN, {"where": "strength=7"}, "is never '7'"),
    (PLAIN, {"by": "rat"}, "no column called 'rat'"),
    (PLAIN, {"rt": "strength", "strength": "strength"}, "two roles"),
]


@pytest.mark.parametrize(("table", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_refusal_names_the_cause_or_the_option(read, table, options, message):
    with pytest.raises(dl.ArgumentError, match=message):
        read(table, **options)


@pytest.mark.parametrize(
    ("name", "trials", "groups", "columns"),
    [
        ("roitman_rts", 6149, 2, ["group"]),
        ("cavanagh_theta_nn", 3988, 14, ["condition", "group"]),
        ("ibl_KS014_biased", 21_212, 1, ["side"]),
        ("urai_motion_rt", 12_773, 26, ["side", "group"]),
    ],
)
def test_public_tables(recordings, name, trials, groups, columns):
    found = read_trials(recordings / f"{name}.csv")
    assert (len(found), len(found.attrs["groups"])) == (trials, groups)
    assert list(found) == ["strength", "correct", "rt", *columns]
