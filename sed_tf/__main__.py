import sys

from sed_tf.cli import main

sys.exit(main())
