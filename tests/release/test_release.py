"""What a release offered to operators and to Python code still works."""

import pytest

from release import python_names, surface
from release.frozen import assert_kept, every_release, lines_of

pytestmark = every_release


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_is_lost(release, part, new_resolver):
    assert_kept(lines_of(release / f"{part.__name__}.txt"), part(new_resolver))


def test_every_value_of_an_option_is_still_accepted(release, new_resolver, certificates):
    resolver, refused = new_resolver(), {}
    resolver.install(certificates.pair("rsa2048"), "second")
    accepted = lines_of(release / "values.txt")
    for line in accepted:
        resolver.configure(*line.split("; "))
        if (done := resolver.checkconf()).returncode:
            refused[line] = done.stdout
    assert not refused
    tried = {option.partition(":")[0] for line in accepted for option in line.split("; ")}
    assert tried == {line.partition(":")[0] for line in lines_of(release / "defaults.txt")}


def test_python_names_take_the_same_calls(release):
    problems = list(filter(None, map(python_names.problem_with, lines_of(release / "python.txt"))))
    assert not problems, "\n".join(problems)
