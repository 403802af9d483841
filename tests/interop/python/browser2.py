"""Stands in for a browser: opens the address that it is given, and follows redirects."""

import sys
from urllib.request import ProxyHandler, build_opener

build_opener(ProxyHandler({})).open(sys.argv[1]).close()
