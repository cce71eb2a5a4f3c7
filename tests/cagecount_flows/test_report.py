import shutil

import pytest
from playwright.sync_api import sync_playwright

NAME = "<img src=x onerror=document.write(1)> 网箱"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_in_a_browser(farm):
    def change(site):
        site["cages"]["raft-4"].update(mean_weight_g=500, feed_rate_percent=2)
        site["cages"][NAME] = {"layouts": site["cages"]["raft-1"]["layouts"]}

    farm.edit(change)
    farm.night("raft-4", 1, 40)
    (farm.night("raft-4", 1, 0, 1, first=3)[0]).rename(farm.inbox("raft-4") / f"{NAME}.aris")
    [row] = farm.score("raft-4")
    report = farm.run("report")["report"]

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{report}")
        card = page.locator(".card", has_text="raft-4").inner_text()
        assert f"{row['population']} fish" in card
        assert f"{row['low']} to {row['high']}" in card
        assert all(words in card for words in ("Possible loss", "Biomass", "Daily feed"))
        assert page.locator(".card h2").all_inner_texts().count(NAME) == 1
        assert f"{NAME}.aris\nDropped: far from" in page.locator("section", has_text="raft-4").last.inner_text()
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 12
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{report}"]
