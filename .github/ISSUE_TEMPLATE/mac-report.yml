name: Report from a Mac
description: Tell us how Triton runs on your Mac. We have none to test on, so a report helps even if nothing failed.
title: "Mac report: "
body:
  - type: markdown
    attributes:
      value: |
        Install `triton-mps` as the README says, and run these two commands. They take a few minutes.

        ```sh
        triton-smoke --backend metal --report report.md
        triton-mps bench --report bench.md
        ```

        The files hold your chip, the versions of macOS and of the packages, the results, and any error with its paths. Please look through them before you attach them.
  - type: textarea
    id: reports
    attributes:
      label: The two reports
      description: Drag report.md and bench.md here. If a command did not start, paste what `triton-doctor` prints instead.
    validations:
      required: true
  - type: dropdown
    id: power
    attributes:
      label: Power during the benchmark
      description: A Mac on battery slows down as it gets hot.
      options: [Plugged in, On battery]
  - type: textarea
    id: programs
    attributes:
      label: Your own programs
      description: What else did you run, and what happened? For a wrong result, attach the .npz file that `triton-mps check --compare` writes. It holds the kernel and the data that it read.
