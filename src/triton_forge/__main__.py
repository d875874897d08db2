from triton_forge.cli import main

raise SystemExit(main())
