"""Takes the README's screenshot from `catagraph demo --serve`. It needs Chromium."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

PAGE = "/entity/customer_value/lineage?column=email"
FILE = Path(__file__).with_suffix(".png")
MOST_BYTES = 200_000


def take(url: str) -> bytes:
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])
        page = browser.new_page(viewport={"width": 1600, "height": 800}, reduced_motion="reduce")
        answer = page.goto(url, wait_until="networkidle")
        if not (answer and answer.ok):
            sys.exit(f"{url} does not open.")
        return page.screenshot()


def main() -> None:
    command = [Path(sys.executable).with_name("catagraph"), "demo", "--serve", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            addresses = (re.search(r"http://\S+", line) for line in demo.stdout or ())
            if not (address := next(filter(None, addresses), None)):
                sys.exit("The demo did not start.")
            picture = take(address[0] + PAGE)
        finally:
            demo.terminate()
    if len(picture) >= MOST_BYTES:
        sys.exit(f"The screenshot has {len(picture):,} bytes. Keep it under {MOST_BYTES:,}.")
    FILE.write_bytes(picture)
    print(f"Wrote {FILE.name}, of {len(picture):,} bytes.")


if __name__ == "__main__":
    main()
