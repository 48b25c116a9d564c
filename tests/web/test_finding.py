def test_first_page_opens(server, visit, barriers):
    page = visit(server)
    assert page.title() == "Home · Catagraph"
    assert barriers(page) == []
