"""What every screen of the report and of the steward's page must be, at any width."""

WIDTHS = {"desktop": 1280, "phone": 390}

_UNREADABLE = """() => {
    document.querySelectorAll("details").forEach(one => one.open = true);
    const shown = [...document.querySelectorAll("body *")].filter(one => one.checkVisibility());
    const isCutOff = one => {
        const box = one.getBoundingClientRect();
        return box.left < 0 || box.right > innerWidth || one.scrollWidth > one.clientWidth + 1
            && getComputedStyle(one).overflowX == "auto";
    };
    const isTiny = one => parseFloat(getComputedStyle(one).fontSize) < 12;
    return shown.filter(one => isCutOff(one) || isTiny(one) || one.title)
        .map(one => one.outerHTML.slice(0, 100));
}"""


def read(page):
    """The screen's text. Nothing may be cut off, smaller than 12 px, or shown only on hover."""
    assert page.evaluate(_UNREADABLE) == []
    return " ".join(page.locator("main").inner_text().split())
