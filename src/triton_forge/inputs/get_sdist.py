"""`get_sdist NAME==VERSION --dest DIR [pip's options]` downloads a source archive and runs nothing of it.

`pip download` would run the archive's setup.py to learn its metadata. This program stops before that step. It uses
pip's own finder, as pip-tools does, so that the user's index, login and certificate settings all hold.
"""

import sys
from pathlib import Path
from typing import Any

from pip._internal.commands import create_command


def main() -> None:
    command: Any = create_command("download")
    options, (requirement,) = command.parse_args([*sys.argv[1:], "--no-binary=:all:"])
    name, version = requirement.split("==")
    with command.main_context():
        session = command.get_default_session(options)
        finder = command._build_package_finder(options, session, ignore_requires_python=True)
        links = [each.link for each in finder.find_all_candidates(name) if str(each.version) == version]
        if not links:
            sys.exit(f"No source archive was found for {requirement}")
        response = session.get(links[0].url_without_fragment, headers={"Accept-Encoding": "identity"}, stream=True)
        response.raise_for_status()
        with Path(options.download_dir, Path(links[0].filename).name).open("wb", buffering=0) as file:
            # The raw stream, since some servers label a .tar.gz as compressed, and it must not be decoded.
            while chunk := response.raw.read(1 << 16):
                file.write(chunk)


if __name__ == "__main__":
    main()
