"""`python -m triton_katas` is the `katas` command."""

from triton_katas.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
