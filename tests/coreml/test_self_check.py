"""The check on the device, over a double whose compiles fail with no error."""

import json
import shutil

import pytest
import tiny
from device import PACKAGES, ask, assert_right
from support import ROOT, hexane, refusal, shared_bundle

SUSPECT = "layers_4_6.mlpackage"


def warnings(result):
    return [line for line in result.stderr.splitlines() if "warning" in line]


def verdicts(device):
    files = device.cache.glob("coreml/*/verdicts-*.json")
    return [found for file in files for found in json.loads(file.read_text())["functions"].values()]


def calls_of_a_load(device, bundle, faults="", *options):
    """An answer of no tokens calls nothing, so all calls are the check's."""
    device.events("call")
    device.misbehave(f"log_calls,{faults}")
    device.hexane("run", bundle, "Hi", "--max-tokens", 0, *options)
    return device.events("call")


def test_a_device_that_rounds_to_fp16_passes_at_every_width_and_context(device, any_family):
    bundle = shared_bundle(any_family.folder, "--weights", "lut4", "--context", "4,96")
    device.misbehave("fp16")
    assert warnings(device.hexane("prepare", bundle)) == []
    assert len(verdicts(device)) == len(device.events("load"))
    assert {found["verdict"] for found in verdicts(device)} == {"ok"}
    assert max(found["error"] for found in verdicts(device)) > 0


def test_a_bundle_with_a_drafter_is_checked_too_and_drafts_on_the_cpu(device, gemma, tmp_path):
    drafter = tiny.make_drafter(tmp_path / "drafter")
    bundle = shared_bundle(gemma.folder, "--weights", "fp16", "--drafter", drafter.folder)
    assert_right(gemma, ask(device, bundle))
    assert {found["verdict"] for found in verdicts(device)} == {"ok"}
    assert "drafter.mlpackage" not in device.events("compile")


@pytest.mark.parametrize("package", PACKAGES)
def test_a_slow_chunk_is_compiled_once_more_and_then_named(device, bundle, gemma, package):
    device.misbehave(f"slow={package}")
    first = ask(device, bundle)
    assert device.events("compile") == [*PACKAGES, package]
    device.misbehave("")
    later = ask(device, bundle)
    assert device.events("compile") == []
    assert_right(gemma, later)
    (warning,) = warnings(first)
    assert package in warning and "is slow" in warning
    assert warnings(later) == [warning]


@pytest.mark.parametrize(("others_are_quick", "expected"), [(True, 1), (False, 0)])
def test_a_moderate_slowdown_counts_only_beside_quicker_chunks(device, bundle, others_are_quick, expected):
    """The chunk takes 6 times its predicted time, and 5 ms for noise; only 10 times is slow on any chip."""
    recorded = json.loads((bundle / "self_check.json").read_text())["packages"]
    predicted = {
        name: max(ms for function, ms in package["predicted_ms"].items() if function.endswith("width_8"))
        for name, package in recorded.items()
    }
    others_ms = 0.01 if others_are_quick else 3 * max(predicted.values())
    device.misbehave(f"slow={SUSPECT},slow_ms={6 * predicted[SUSPECT] + 5},call_ms={others_ms}")
    found = warnings(device.hexane("prepare", bundle, "--widths", 8))
    assert sum(SUSPECT in line for line in found) == expected


def test_slow_chunks_are_found_even_if_all_are_slow(device, bundle):
    device.misbehave("iphone,slow")
    assert len(warnings(device.hexane("prepare", bundle, "--widths", 8))) == len(PACKAGES)


@pytest.mark.parametrize(
    ("faults", "options"), [("hot", ()), ("no_ane", ()), ("", ("--compute-units", "gpu"))]
)
def test_speed_is_judged_only_on_a_cool_neural_engine(device, bundle, faults, options):
    device.misbehave(f"slow=layers_4,{faults}")
    assert "is slow" not in device.hexane("prepare", bundle, *options).stderr
    assert device.events("compile") == PACKAGES
    device.misbehave("slow=layers_4")
    if faults != "no_ane":
        assert "is slow" in device.hexane("prepare", bundle).stderr


@pytest.mark.parametrize(
    ("fault", "package"),
    [*(("wrong", name) for name in PACKAGES), ("nan", SUSPECT), ("forgets_values", SUSPECT)],
)
def test_a_wrong_chunk_is_an_error_or_a_reported_fall_back(device, bundle, gemma, fault, package):
    device.misbehave(f"{fault}={package}")
    fallen = ask(device, bundle)
    assert_right(gemma, fallen)
    (warning,) = warnings(fallen)
    assert f"{package} falls back to the CPU: Core ML gives wrong results" in warning
    assert f"wrong results for {package}" in ask(device, bundle, "--backend", "coreml", status=1).stderr
    assert f"wrong results for {package}" in device.hexane("prepare", bundle, status=1).stderr
    assert device.events("compile") == [*PACKAGES, package]


@pytest.mark.parametrize("fault", ["slow_once", "wrong_once"])
@pytest.mark.parametrize("is_prepared", [False, True])
def test_a_chunk_that_recovers_on_a_second_compile(device, bundle, gemma, fault, is_prepared):
    device.misbehave(f"{fault}=layers_4")
    first = device.hexane("prepare", bundle) if is_prepared else ask(device, bundle)
    assert f"Recompiling {SUSPECT}" in first.stderr
    later = ask(device, bundle, "--backend", "coreml")
    assert_right(gemma, later)
    assert warnings(first) == warnings(later) == []
    assert device.events("compile") == [*PACKAGES, SUSPECT]
    assert len(device.entries()) == len(PACKAGES)


def test_prepare_redoes_a_whole_package_for_its_wide_function(device, bundle):
    device.misbehave("wrong_once=width_64")
    device.hexane("prepare", bundle)
    assert calls_of_a_load(device, bundle, "wrong_once=width_64", "--widths", "1,8,64") == []


def test_what_xcode_compiled_recovers_from_a_copy(device, bundle, gemma, tmp_path):
    app = shutil.copytree(bundle, tmp_path / "app")
    for name in PACKAGES:
        compiled = (app / name).rename((app / name).with_suffix(".mlmodelc"))
        # The double knows a copy by this file.
        (compiled / "name").write_text(name)
    device.misbehave("wrong_once=layers_4")
    for _ in range(2):
        assert_right(gemma, ask(device, app, "--backend", "coreml"))
    assert len(list(device.cache.glob("coreml/*/*.mlmodelc"))) == 1
    assert calls_of_a_load(device, app) == []


def test_a_verdict_is_kept_until_the_system_changes(device, bundle, gemma):
    assert len({call.split()[0] for call in calls_of_a_load(device, bundle, "wrong=layers_4")}) == len(
        PACKAGES
    )
    assert calls_of_a_load(device, bundle) == []
    assert "falls back" in ask(device, bundle).stderr
    assert calls_of_a_load(device, bundle, "", "--compute-units", "gpu") != []
    assert calls_of_a_load(device, bundle, "os=26.1") != []
    updated = ask(device, bundle, "--backend", "coreml")
    assert_right(gemma, updated)
    assert warnings(updated) == []


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format_version": 2}', '{"format_version": 1, "functions": [3]}']
)
def test_unreadable_verdicts_are_made_again(device, bundle, content):
    first = calls_of_a_load(device, bundle)
    for file in device.cache.glob("coreml/*/verdicts-*.json"):
        assert json.loads(file.read_text())["format_version"] == 1
        file.write_text(content)
    assert calls_of_a_load(device, bundle) == first != []
    assert calls_of_a_load(device, bundle) == []


def test_a_check_that_cannot_run_is_left_to_a_later_load(device, bundle):
    device.misbehave("predict_fails=head")
    assert "head_0.mlpackage could not be checked" in device.hexane("prepare", bundle).stderr
    assert {call.split()[0] for call in calls_of_a_load(device, bundle)} == {"head_0.mlpackage"}


def test_a_second_compile_that_fails_leaves_no_verdict(device, bundle):
    device.misbehave("hot,slow_once=layers_4")
    device.hexane("prepare", bundle)
    device.misbehave("slow_once=layers_4,disk_full=layers_4")
    message = device.hexane("prepare", bundle).stderr
    assert "could not be compiled again" in message and "is slow" in message
    device.misbehave("slow_once=layers_4")
    assert warnings(device.hexane("prepare", bundle)) == []


def test_the_short_head_is_checked_too(device, llama):
    bundle = shared_bundle(llama.folder, "--head", "short")
    device.misbehave("wrong=short_head")
    device.hexane("prepare", bundle, "--head", "full")
    error = device.hexane("prepare", bundle, "--head", "short", status=1).stderr
    assert "wrong results for short_head" in error


def test_a_damaged_recording_is_not_blamed_on_the_device(device, bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    file = copy / "self_check.json"
    file.write_text(file.read_text().replace("0.1", "0.9"))
    assert f"{file} is damaged" in refusal("verify", copy)
    assert f"{file} is damaged" in ask(device, copy, status=1).stderr
    assert verdicts(device) == []
    hexane("run", copy, "Hi", "--max-tokens", 1, "--backend", "cpu")


def test_damage_to_another_file_does_not_excuse_a_wrong_chunk(device, bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    file = copy / "tokenizer_config.json"
    file.write_text(file.read_text().replace(" ", "\t", 1))
    assert f"{file} is damaged" in refusal("verify", copy)
    device.misbehave("wrong=layers_4")
    assert f"wrong results for {SUSPECT}" in device.hexane("prepare", copy, status=1).stderr


def test_edited_rope_frequencies_are_not_blamed_on_the_device(device, bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    manifest = json.loads((copy / "hexane.json").read_text())
    for rope in manifest["stages"][0]["ports"]["ropes"]:
        rope["frequencies"] = [each / 4 for each in rope["frequencies"]]
    (copy / "hexane.json").write_text(json.dumps(manifest))
    (warning,) = warnings(device.hexane("prepare", copy))
    assert "has changed since it was written" in warning


def test_a_bundle_without_a_recording_is_not_checked(device):
    assert calls_of_a_load(device, ROOT / "tests/released/78108bd/data/gemma4.hexane") == []
