"""`bnframe explore`: a page for querying a network and, with --edit, for changing it.

`server.py` passes the page's requests to a `Session`, which answers questions about one network.
The folder `editor/` holds a session for the network as it now is, and makes a new one at each edit.
The page itself is in `page/`.
"""
