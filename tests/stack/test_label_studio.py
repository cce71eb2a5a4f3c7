import os
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from cagecount.labels.formats.label_studio import picture_of
from cagecount.labels.rendered import frame_name
from cagecount.simulator import Scene, Sonar, write_aris
from infra.stack import LOGIN
from tests.stack.farm import ServedFarm
from tests.support import START, wait_for

BOX = np.array([[200.0, 300, 230, 312]])


@pytest.fixture
def farm(stack, tmp_path):
    farm = ServedFarm.on(stack, tmp_path, "labelling", "store")
    farm.record([60], 2)
    return farm


def pulled(farm):
    """The pull's report, and each labelled frame's boxes in the pushed picture's pixels."""
    report, names = farm.run("label", "pull", "raft-1"), {each.id: each.name for each in farm.archive.recordings()}
    return report, {
        (names[key], frame): farm.canvas.to_pixels(rows[:, :4]).round(2).tolist()
        for key, boxes in farm.archive.labels().items()
        for frame, rows in boxes.by_frame().items()
    }


def frame(task):
    return task.data["recording"], task.data["frame"]


def test_a_pull_takes_what_was_submitted_and_follows_edits_and_deletions(farm, studio):
    farm.run("label", "push", "raft-1", "--frames", 8)
    boxed, empty, skipped, twice, foreign, mixed, drafted, _ = sorted(
        studio.tasks.list(project=farm.project), key=frame
    )
    [net] = farm.regions(BOX + 50)
    net |= {"id": "net", "value": net["value"] | {"rectanglelabels": ["net"]}}
    edited = studio.annotations.create(boxed.id, result=farm.regions(BOX))
    deleted = studio.annotations.create(empty.id, result=[])
    studio.annotations.create(skipped.id, result=farm.regions(BOX), was_cancelled=True)
    for shift in (10, 20):
        studio.annotations.create(twice.id, result=farm.regions(BOX + shift))
    studio.annotations.create(foreign.id, result=[net])
    studio.annotations.create(mixed.id, result=[net, *farm.regions(BOX)])
    api = studio._client_wrapper.httpx_client
    api.request(f"api/tasks/{drafted.id}/drafts", method="POST", json={"result": farm.regions(BOX)}).raise_for_status()

    first, labels = pulled(farm)
    expected = {boxed.id: BOX, empty.id: BOX[:0], twice.id: BOX + 20, mixed.id: BOX}
    assert labels == {frame(task): expected[task.id].tolist() for task in (boxed, empty, twice, mixed)}
    assert (first["version"], first["not_submitted"], first["other_classes"]) == (1, 3, {"net": 2})
    assert pulled(farm)[0] == first
    stored = farm.archive.store.get("cages/raft-1/labels/000001.parquet")

    studio.annotations.update(edited.id, result=farm.regions(BOX + 5))
    studio.annotations.delete(deleted.id)
    for task in (twice, mixed):
        studio.tasks.delete(task.id)
    second, labels = pulled(farm)
    assert labels == {frame(boxed): (BOX + 5).tolist()}
    assert (second["version"], second["fingerprint"] != first["fingerprint"]) == (2, True)
    assert farm.archive.store.get("cages/raft-1/labels/000001.parquet") == stored

    # Not even a deleted task's frame is sent again, and a deleted project takes no labels with it.
    sent = {frame(task) for task in (twice, mixed, *studio.tasks.list(project=farm.project))}
    studio.projects.delete(farm.project)
    farm.run("label", "pull", "raft-1", status=1)
    farm.run("label", "push", "raft-1", "--frames", 8)
    assert not sent & set(map(frame, studio.tasks.list(project=farm.project)))
    assert pulled(farm)[1] == labels


def test_a_personal_access_token_works_too(farm, studio, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token := studio.tokens.create().token)
    assert token.count(".") == 2
    assert (
        farm.run("label", "push", "raft-1", "--frames", 2)["frames"]
        == farm.run("label", "pull", "raft-1")["tasks"]
        == 2
    )


def test_5000_tasks_are_pulled_whole(farm, studio):
    sonar = Sonar(seconds=500, frames_per_s=10, samples=65)
    farm.run("label", "push", "raft-1", "--frames", 1)
    write_aris(farm.inbox("raft-1") / "long.aris", Scene(0, 0, 0), sonar, START)
    farm.run("ingest")
    region = {key: value for key, value in farm.regions(BOX)[0].items() if not key.startswith("original")}
    tasks = [
        {"data": {"image": f"/{frame_name('long', number)}"}, "annotations": [{"result": [region] * (number % 2)}]}
        for number in range(5000)
    ]
    studio.projects.import_tasks(farm.project, request=tasks)
    report = farm.run("label", "pull", "raft-1")
    assert (report["tasks"], report["frames"], report["boxes"]) == (5001, 5000, 2500)


@pytest.mark.parametrize("store", ["store", None], ids=["folder", "s3"])
def test_a_box_drawn_with_the_mouse_comes_back_on_its_fish(stack, studio, tmp_path, store):
    farm = ServedFarm.on(stack, tmp_path, "browser", store)
    farm.record([60], 2)
    farm.run("label", "push", "raft-1", "--frames", 1)
    [task] = studio.tasks.list(project=farm.project)
    fish = max(farm.true_pixels(task), key=lambda box: min(box[2:] - box[:2]))
    pre_labels = len(task.predictions[0].result)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 1300})
        page.route(lambda url: "://127.0.0.1" not in url, lambda route: route.abort())
        page.goto(f"{stack.url('label-studio')}/user/login")
        page.fill("#email", LOGIN)
        page.fill("#password", os.environ["LABEL_STUDIO_PASSWORD"])
        page.press("#password", "Enter")
        page.wait_for_url(lambda url: "login" not in url)
        page.goto(f"{stack.url('label-studio')}/projects/{farm.project}/data")
        page.get_by_text("Label All Tasks").click()
        page.wait_for_function("window.Htx?.annotationStore.selected?.regions.length > 0", timeout=120_000)
        page.wait_for_timeout(3000)
        page.screenshot(path=tmp_path / "pre-labelled.png")
        assert page.evaluate("Htx.annotationStore.selected.regions.length") == pre_labels
        stage = page.locator(".konvajs-content").first
        shown = cv2.imdecode(np.frombuffer(stage.screenshot(), np.uint8), cv2.IMREAD_COLOR).astype(int)
        assert (shown[..., 2] - shown[..., 0] > 100).sum() > 20 * pre_labels  # their amber outlines
        assert 50 < np.median(shown[len(shown) // 2, : len(shown) // 2]) < 90  # the water

        page.evaluate("Htx.annotationStore.selected.deleteAllRegions()")
        page.keyboard.press("1")
        place = stage.bounding_box()
        corners = fish.reshape(2, 2) * place["height"] / farm.canvas.shape[0] + [place["x"], place["y"]]
        page.mouse.move(*corners[0].round())
        page.mouse.down()
        page.mouse.move(*corners[1].round(), steps=8)
        page.mouse.up()
        page.wait_for_timeout(500)
        page.screenshot(path=tmp_path / "drawn.png")
        with page.expect_response(
            lambda response: "/annotations" in response.url and response.request.method == "POST"
        ):
            page.get_by_role("button", name="Submit").first.click()

    wait_for(lambda: studio.tasks.get(task.id).annotations)
    assert picture_of({"data": task.data}).endswith(f"_{task.data['frame']:06}.png")
    [[box]] = pulled(farm)[1].values()
    assert box == pytest.approx(fish.tolist(), abs=1)
