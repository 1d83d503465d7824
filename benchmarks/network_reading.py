"""Reading a SUMO network with our own streaming pass, beside sumolib's reader."""

import sys

from harness import parser, print_table, timed

PROGRAMS = {
    "trajsim": "import sys, trajsim; trajsim.read_network(sys.argv[1]).graph",
    "sumolib": "import sys, sumolib; sumolib.net.readNet(sys.argv[1])",
}

net = parser(__doc__).parse_args().data / "sf.net.xml.gz"
print_table({name: timed(sys.executable, "-c", program, net).cost for name, program in PROGRAMS.items()})
