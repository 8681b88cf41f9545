from docs import make_tables


def test_the_reference_page_is_that_of_the_row_types():
    stale = make_tables.PAGE.read_text(encoding="utf-8") != make_tables.page()
    assert not stale, "run `python tasks.py tables`"
