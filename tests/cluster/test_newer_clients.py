"""A coordinator refuses just those calls of a newer client that it does not wholly understand."""

import os

import pytest

from harness.wire import Wire, member


@pytest.mark.sanitized
def test_a_call_with_an_unknown_part_is_refused_alone_and_has_no_effect(cluster):
    def create(name, **more):
        bundles = [{"count": 1, "resources": {"CPU": 10000}, **more}]
        return {"group_create": {"id": os.urandom(16), "spec": {"name": name, "bundles": bundles}}}

    cluster.start_head()
    with Wire(cluster).secure(member(cluster)).upgrade() as wire:
        list(wire.call({"status": {}}))
        results = wire.call(create("a"), {"job_hold": {}}, create("b", numa=1), create("c"))
        refusals = {result["number"]: result.get("refusal") for result in results}
        assert (refusals[2], refusals[5]) == (None, None)
        for number, part in [(3, "'job_hold' in 'operation'"), (4, "'numa' in 'bundle_run'")]:
            assert refusals[number]["code"] == "VERSION"
            assert f"does not know {part}" in refusals[number]["message"]
        assert sorted(group["name"] for group in cluster.json("group list")) == ["a", "c"]
