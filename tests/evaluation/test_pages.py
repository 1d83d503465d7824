"""The pages in real browsers: on a desk, on a phone and on paper."""

import pytest

import trajsim
from schemes import converted
from studies import click_road, crossroads, opened_in_a_browser, opened_in_firefox, turning, written

ENTER = "\ue007"  # as WebDriver spells that key
PHONE = {"width": 390, "height": 760}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    trips = turning(crossroads(folder), 60, we=300, ew=100, sn=120)
    retimed = crossroads(folder / "b", "traffic_light", "--tls.cycle.time", 60)
    comparison = trajsim.compare(trips, turning(retimed, 60, we=400, ew=50, sn=120), simulate=False)
    trajsim.write_report(comparison, folder / "comparison.html")
    counts = written(folder / "c.csv", "edge,begin,end,count", [("wc", "08:00", "09:00", 600)])
    trajsim.write_report(trajsim.validate(trips, counts), folder / "validation.html")
    return folder


def test_on_a_phone_a_page_fits_answers_first_and_finds_a_street(pages):
    with opened_in_a_browser(pages / "comparison.html", viewport=PHONE) as page:
        assert page.inner_text(".answer").startswith("The scheme retimes a signal (Main Street and <First> Road)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert "retimed signal" in page.inner_text("#legend")
        assert {"300", "400", "<First> Road"} < set(page.locator("svg text").all_text_contents())
        assert click_road(page, "wc").splitlines()[:3] == [
            "Main Street, eastbound, to <First> Road",
            "Edge wc",
            "vehicles gained or lost: 100",
        ]
        assert "lost: 100" in click_road(page, "ce")
        assert "lost: -50" in click_road(page, "ec")  # the other direction of the same street
        page.locator("#map").click(position={"x": 30, "y": 30})
        assert page.is_hidden("#box")
        for text, edges in (("first", {"sc", "cs", "nc", "cn"}), ("Elm", set())):
            page.fill("#find", text)
            page.press("#find", "Enter")
            assert set(page.evaluate("sought.map(road => data.ids[road])")) == edges
        assert page.inner_text("#found") == "The map has no such street or edge."

        page.goto((pages / "validation.html").as_uri())
        assert "1 of the 1 hourly counts are missed" in page.inner_text(".answer")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        x, y = page.evaluate("middleOf(data.ids.indexOf('wc'))")
        page.locator("#map").click(position={"x": x, "y": y - 6})  # on the count's dot, and nearer to the other road
        assert "count 600" in page.inner_text("#details")
        page.click("#close")
        assert page.is_hidden("#box")


def test_in_firefox_the_page_fits_a_phone_and_its_map_is_drawn_clicked_and_searched(pages):
    with opened_in_firefox(pages / "comparison.html", PHONE["width"]) as browser:

        def value(code):
            return browser.execute_script(f"return window.eval({code!r})", sandbox=None)

        assert value("document.documentElement.scrollWidth") <= PHONE["width"]
        x, y = map(round, value("canvas.scrollIntoView(), draw(), middleOf(data.ids.indexOf('ec'))"))
        red, _, blue, _ = value(f"[...context.getImageData({x}, {y}, 1, 1).data]")
        assert blue > red + 20  # it loses vehicles
        left, top = map(round, value("[canvas.getBoundingClientRect().left, canvas.getBoundingClientRect().top]"))
        browser.actions.sequence("pointer", "mouse").pointer_move(left + x, top + y).click().perform()
        assert "lost: -50" in browser.find_element("id", "details").text
        browser.find_element("id", "find").send_keys("first", ENTER)
        assert browser.find_element("id", "found").text == "<First> Road"
        assert not browser.find_element("id", "box").is_displayed()


def test_two_fingers_zoom_and_paper_keeps_the_maps_shape_and_colours(pages):
    with opened_in_a_browser(pages / "comparison.html", viewport=PHONE, is_mobile=True, has_touch=True) as page:
        assert page.evaluate("innerWidth") == PHONE["width"]
        page.locator("#map").scroll_into_view_if_needed()
        top, scale = page.locator("#map").bounding_box()["y"], page.evaluate("view.scale")
        session = page.context.new_cdp_session(page)
        for kind, apart in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80)):
            fingers = [{"id": at, "x": 195 + side * apart, "y": top + 200} for at, side in enumerate((-1, 1))]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.evaluate("view.scale") == pytest.approx(2 * scale, rel=0.02)
        page.emulate_media(media="print")
        style = "selector => getComputedStyle(document.querySelector(selector))"
        assert page.evaluate(f"({style})('#map').objectFit") == "contain"
        assert page.evaluate(f"({style})('#legend b').printColorAdjust") == "exact"
        assert page.is_hidden("#find")


def test_the_changes_page_marks_a_banned_turn_and_a_retimed_signal(cli, pages, tmp_path):
    turning(trajsim.read_network(pages / "x.net.xml"), we=10).save(tmp_path / "t.parquet")
    edited = converted(pages / "b" / "x.net.xml", tmp_path, connection='<delete from="sc" to="cw"/>')
    nets = "--from-net", pages / "x.net.xml", "--net", edited
    cli("adapt", tmp_path / "t.parquet", *nets, "-o", tmp_path / "u.parquet", "--html", tmp_path / "changes.html")
    with opened_in_a_browser(tmp_path / "changes.html") as page:
        assert {"banned turn", "retimed signal"} == set(page.evaluate("data.markers.map(each => each.kind)"))
        assert "is banned" in click_road(page, "sc")
        assert "the cycle goes from 90 s to 60 s" in page.inner_text("table")


def test_an_evaluation_opens_with_its_verdict(logit_model, held_out, tmp_path):
    fair, fourfold = (trajsim.evaluate(logit_model, held_out, scale=scale, utility=False) for scale in (0.5, 2))
    assert fair.to_dict()["verdict"][0] == "The generated trips are like the real ones."
    first, *faults = fourfold.to_dict()["verdict"]
    assert first == "The generated trips are unlike the real ones."
    assert "They have 4.00 times the real trips a day." in faults
    trajsim.write_report(fourfold, tmp_path / "e.html")
    assert f'</h1>\n<div class="answer"><p>{first}' in (tmp_path / "e.html").read_text()
