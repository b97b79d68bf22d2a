"""doctor tells the truth about a double whose faults and counters are known."""

import sys

import pytest
from device import PACKAGES
from support import BUILD, refusal

# A channel is its group, its name, its unit, and its counts for each byte of weights. The names are those
# reported for each chip.
M1 = [
    "AMC Stats|ANE0 DCS RD|B|1",
    "AMC Stats|ANE0 RD|B|1",
    "AMC Stats|GFX DCS RD|B|9",
    "Energy Model|ANE0|mJ|0.01",
]
M4 = [
    "AMC Stats|ANE DCS RD|B|0.75",
    "AMC Stats|ANE DCS WR|B|0.25",
    "AMC Stats|ANE RD|B|1",
    "Energy Model|ANE|uJ|10",
    "Energy Model|GPU|mJ|5",
]
ULTRA = [M1[0], "Energy Model|ANE0_0|nJ|4000", "Energy Model|ANE0_1|nJ|6000"]

needs_io_report_double = pytest.mark.skipif(sys.platform == "darwin", reason="a Mac has the real IOReport")


def examine(device, bundle, faults="", *options, status=3):
    device.misbehave(faults)
    return device.json("doctor", bundle, "--widths", 8, "--seconds", 0, *options, status=status)


def any_verdict(device, bundle, faults="", *options):
    """On a busy machine the double is slow enough to be disputed."""
    return examine(device, bundle, faults, *options, status=(0, 3))


def messages(report, subject):
    return [finding["message"] for finding in report["findings"] if finding["subject"] == subject]


def test_a_healthy_device(device, bundle):
    report = examine(device, bundle, "padded_rows", "--compute-units", "gpu", status=0)
    assert (report["verdict"], report["findings"], report["top1_agreement"]) == ("ok", [], 1)
    assert 1 <= report["tokens_per_pass"] <= 8 and report["speculative_tok_s"] > 0
    assert [chunk["name"] for chunk in report["chunks"]] == PACKAGES
    assert all(chunk["error"] < 0.01 and chunk["decode_ms"] > 0 for chunk in report["chunks"])
    assert report["footprint_decoding_mb"] == 123
    assert str(bundle.parent) not in str(report)


@needs_io_report_double
@pytest.mark.parametrize("channels", [M1, M4, ULTRA])
def test_bytes_and_energy_for_each_token(device, bundle, channels):
    device.count_with(*channels)
    report = any_verdict(device, bundle)
    weights = sum(file.stat().st_size for file in bundle.rglob("weight.bin"))
    assert report["ane_bytes"]["per_token"] == pytest.approx(weights, rel=0.001)
    assert report["ane_joules"]["per_token"] == pytest.approx(weights * 1e-5, rel=0.001)


@needs_io_report_double
@pytest.mark.parametrize("channels", [None, [], ["AMC Stats|ANE DCS RD|B|0", "Energy Model|ANE|mJ|0"]])
def test_a_missing_or_frozen_counter_is_unavailable_and_never_zero(device, bundle, channels):
    if channels is not None:
        device.count_with(*channels)
    report = any_verdict(device, bundle)
    for counter in (report["ane_bytes"], report["ane_joules"]):
        assert counter["per_token"] is None and counter["unavailable"]
    text = device.hexane("doctor", bundle, "--seconds", 0, status=(0, 3)).stdout
    assert "ANE bytes   unavailable" in text and "ANE energy  unavailable" in text


@needs_io_report_double
def test_a_proven_counter_overrules_the_plan(device, bundle):
    device.count_with(*M4)
    report = examine(device, bundle, "really_on_cpu=layers")
    assert report["verdict"] == "disputed"
    assert any("trust the counters" in message for message in messages(report, "disputed"))


def test_timing_overrules_the_plan(device, bundle):
    report = examine(device, bundle, "slow=layers_4")
    assert report["verdict"] == "disputed"
    assert any("layers_4_6" in message for message in messages(report, "disputed"))


def test_predictions_stand_beside_measurements(device, bundle):
    report = any_verdict(device, bundle, "", "--chip", "m1")
    function = report["predicted"]["chunks"][0]["function"]
    expected = device.json("inspect", bundle, "--chip", "m1", "--widths", 8, "--function", function)
    assert report["predicted"] == expected
    assert [chunk["name"] for chunk in expected["chunks"]] == [chunk["name"] for chunk in report["chunks"]]

    options = ["--widths", 8, "--seconds", 0, "--chip", "m1"]
    text = device.hexane("doctor", bundle, *options, status=(0, 3)).stdout
    assert "Predicted for M1:" in text
    header = next(line for line in text.splitlines() if line.startswith("package"))
    column = slice(header.index("decode ms") + len("decode ms"), header.index("predicted") + len("predicted"))
    for chunk in expected["chunks"]:
        row = next(line for line in text.splitlines() if line.startswith(chunk["name"]))
        assert float(row[column]) == pytest.approx(chunk["latency_ms"], abs=0.005)


@pytest.mark.parametrize("fault", ["wrong", "nan"])
def test_only_the_chunk_that_errs_is_blamed(device, bundle, fault):
    report = examine(device, bundle, f"{fault}=layers_4")
    assert report["verdict"] == "wrong_results"
    blamed = [name for name in PACKAGES if name in str(messages(report, "wrong_results"))]
    assert blamed == ["layers_4_6.mlpackage"]


def test_each_op_off_the_neural_engine_is_listed(device, bundle):
    report = any_verdict(device, bundle, "unsupported_op=softmax")
    listed = [chunk["plans"][0]["off_ane"] for chunk in report["chunks"]]
    assert [len(ops) for ops in listed] == [4, 3, 0]
    assert {(op["type"], op["device"], op["ane_supports"]) for op in listed[0]} == {
        ("ios18.softmax", "cpu", False)
    }


@pytest.mark.parametrize(
    ("faults", "subject", "named"),
    [
        ("planned_on_cpu=head", "off_neural_engine", "0% of head_0"),
        ("no_plan=layers_0", "off_neural_engine", "layers_0_3.mlpackage runs on the CPU"),
        ("plan_fails", "unconfirmed", "no compute plan"),
        ("empty_plans", "unconfirmed", "no compute plan"),
        ("predict_fails=head", "timing", "cannot run head_0"),
    ],
)
def test_trouble_is_a_finding_in_a_whole_report(device, bundle, faults, subject, named):
    report = examine(device, bundle, faults)
    assert named in str(messages(report, subject))
    assert len(report["chunks"]) == len(PACKAGES)


def test_a_function_with_no_planned_ops_is_not_off_the_neural_engine(device, bundle):
    device.misbehave("plans_only_default")
    report = device.json("doctor", bundle, "--seconds", 0, status=(0, 3))
    assert messages(report, "off_neural_engine") == messages(report, "unconfirmed") == []
    planned = [plan["function"] for chunk in report["chunks"] for plan in chunk["plans"]]
    assert planned == ["context_200_width_8", "context_200_width_8", "width_8"]
    assert "no plan for head_0.mlpackage (width_1)" in str(messages(report, "plan"))


def test_a_phones_wide_function_is_compared_too(device, bundle):
    device.misbehave("iphone,wrong=width_64")
    report = device.json("doctor", bundle, "--seconds", 0, status=3)
    assert [chunk["error"] > 0.1 for chunk in report["chunks"]] == [True, False, False]


def test_a_long_run_shows_throttling(device, bundle):
    device.misbehave("throttle")
    report = device.json("doctor", bundle, "--seconds", 2, "--compute-units", "gpu")
    assert "thermal state" in messages(report, "throttling")[0]
    assert report["intervals"][-1]["thermal_state"] == 2


@pytest.mark.skipif(sys.platform == "darwin", reason="this is an Apple device")
@pytest.mark.parametrize("words", [["doctor"], ["run", "Hi", "--backend", "coreml"]])
def test_elsewhere_it_needs_an_apple_device(bundle, words):
    assert "needs an Apple device" in refusal(words[0], bundle, *words[1:])


@pytest.mark.skipif(sys.platform == "darwin", reason="this is an Apple device")
@pytest.mark.parametrize("options", [[], ["--backend", "cpu"]])
def test_doctor_never_advises_the_cpu_back_end(options):
    message = refusal("doctor", "absent.hexane", *options)
    assert "needs an Apple device" in message and "--backend" not in message


def test_only_the_command_knows_io_report():
    (library,) = (file for file in BUILD.glob("libhexane.*") if not file.is_symlink())
    assert b"IOReportCreate" in (BUILD / "hexane").read_bytes()
    assert b"IOReportCreate" not in library.read_bytes() and b"libIOReport" not in library.read_bytes()
