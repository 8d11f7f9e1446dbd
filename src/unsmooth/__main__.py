import sys

from unsmooth.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
