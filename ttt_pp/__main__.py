"""``python -m ttt_pp`` is the ``ttt-pp`` command."""

from ttt_pp.cli import main

if __name__ == "__main__":
    main()
