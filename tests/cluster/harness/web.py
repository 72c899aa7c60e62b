"""Asking the coordinator's HTTP port, for the tests of the dashboard and the metrics."""

import http.client
import urllib.parse


def fetch(url, method="GET", **options):
    """The response, with its body as `text`. No proxy is used and no status is an error."""
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=30)
    try:
        connection.request(method, parts._replace(scheme="", netloc="").geturl(), **options)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response
    finally:
        connection.close()


def scrape(url):
    """The samples of a metrics page, by series."""
    lines = (line for line in fetch(url).text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}
