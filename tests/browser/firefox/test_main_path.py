"""A learner's first problem in Firefox, with real keys and clicks. Chromium has the other tests."""

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException, TimeoutException
from marionette_driver.keys import Keys

from triton_katas import catalog, spec

PROBLEM = catalog.find("iota")
STRAY = next(m for m in spec.load(PROBLEM.spec_path).mistakes if m.code == "out-of-bounds")
PATIENCE = 180  # seconds
CODE, VERDICT, PRINTED = ".cm-content", ".k-verdict", ".k-editor__printed"
PASTE = """
const event = new ClipboardEvent("paste", { bubbles: true, cancelable: true });
Object.defineProperty(event, "clipboardData", { value: { getData: () => arguments[1] } });
arguments[0].dispatchEvent(event);
"""


def until(firefox, condition):
    return Wait(firefox, PATIENCE, ignored_exceptions=NoSuchElementException).until(condition)


def shows(firefox, selector, words):
    """Wait for these words to be on show in an element, and return it."""
    try:
        until(firefox, lambda _: words in firefox.find_element(By.CSS_SELECTOR, selector).text)
    except TimeoutException:
        editor = firefox.find_element(By.CSS_SELECTOR, ".k-editor").text
        pytest.fail(f"{selector} never showed {words!r}. The editor says:\n{editor}")
    return firefox.find_element(By.CSS_SELECTOR, selector)


def press(firefox, name):
    button = f"//button[normalize-space() = '{name}' and not(@disabled)]"
    until(firefox, lambda _: firefox.find_element(By.XPATH, button)).click()


def keys(firefox, text, held=None):
    keyboard = firefox.actions.sequence("key", "keyboard")
    if held:
        keyboard.key_down(held).send_keys(text).key_up(held).perform()
    else:
        keyboard.send_keys(text).perform()


def paste_over(firefox, text):
    code = firefox.find_element(By.CSS_SELECTOR, CODE)
    code.send_keys("")
    keys(firefox, "a", held=Keys.CONTROL)
    firefox.execute_script(PASTE, [code, text], sandbox=None)


def test_open_edit_run_check_and_reload(firefox, site_url):
    firefox.navigate(f"{site_url}problems/iota/")
    shows(firefox, CODE, "TODO")

    paste_over(firefox, STRAY.apply(PROBLEM.solution()))
    press(firefox, "Check")
    assert shows(firefox, VERDICT, "out-of-bounds").text.startswith("Failed")
    shows(firefox, ".k-pic__fault", "out_ptr")

    paste_over(firefox, PROBLEM.solution())
    keys(firefox, "print('typed', 6 * 7)")
    press(firefox, "Run")
    shows(firefox, PRINTED, "True\ntyped 42")
    press(firefox, "Check")
    shows(firefox, VERDICT, "Passed")

    firefox.refresh()
    shows(firefox, CODE, "tl.store(").send_keys("")
    keys(firefox, Keys.END, held=Keys.CONTROL)  # only the lines in view are on the page
    shows(firefox, CODE, "print('typed', 6 * 7)")
    shows(firefox, VERDICT, "Passed")
