"""Drag the map of a page in Chromium, and print how long its frames take. The argument is the page."""

import shutil
import sys
from pathlib import Path

import numpy as np
from harness import print_table
from playwright.sync_api import sync_playwright

WATCH = """window.frames_ms = [];
(function next(now) { frames_ms.push(now); requestAnimationFrame(next); })(performance.now())"""
WHOLE = """() => {
  const begin = performance.now();
  sheet.view = null;
  draw();
  context.getImageData(0, 0, 1, 1);
  return performance.now() - begin;
}"""

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    page.locator("#map").hover()
    box = page.locator("#map").bounding_box()
    page.wait_for_timeout(1500)
    page.mouse.down()
    page.evaluate(WATCH)
    page.mouse.move(box["x"] + box["width"] / 2 + 180, box["y"] + box["height"] / 2 + 90, steps=90)
    frames_ms = np.diff(page.evaluate("frames_ms")[1:])
    page.mouse.up()
    figures = {"median": np.median(frames_ms), "95th percentile": np.quantile(frames_ms, 0.95)}
    print_table({"a frame while panning, ms": figures, "drawing the map anew, ms": {"median": page.evaluate(WHOLE)}})
