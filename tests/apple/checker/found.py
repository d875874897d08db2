"""Launches a kernel under the checker, and reads its findings."""

import linecache

from triton_apple.checking import checking


def findings_of(kernel, grid, *arguments, compare=False, directory=".", **named):
    with checking(raises=False, compare=compare, directory=directory) as findings:
        kernel[grid](*arguments, **named)
    return findings


def kinds(findings):
    return sorted(finding.kind for finding in findings)


def line_at(location):
    file, _, number = location.rpartition(":")
    return linecache.getline(file, int(number)).strip()
