from xai_helpers.cli import main

raise SystemExit(main())
