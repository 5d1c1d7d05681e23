"""The headings, words and limits that the writer and the reader of workbooks agree on."""

# Excel's own limits.
MAX_ROWS = 2**20
MAX_COLUMNS = 2**14
MAX_TEXT = 32_767  # characters in a cell
MAX_TITLE = 31  # characters in the title of a sheet

MAX_SHEETS = 10_000  # LibreOffice opens no more

# A workbook is held in memory, at a far higher cost for each number than in any other format.
MAX_FILLED_CELLS = 2**22
MAX_UNPACKED_BYTES = 256 * 2**20

# The sheet of variables, and its headings.
VARIABLES_TITLE = "Variables"
NAME = "Name"
KIND = "Kind"
STATES = "States"
PARENTS = "Parents"
LABEL = "Label"
DESCRIPTION = "Description"
BOUNDS = "Interval bounds"
POSITION = "Position"
ORDER = "Strongest first"
EQUATION = "Equation"
REMEMBERS = "Remembers"

COMMON_HEADINGS = (NAME, KIND, STATES, PARENTS, LABEL, DESCRIPTION, BOUNDS, POSITION)
KIND_WITH_HEADING = {ORDER: "noisy-max", EQUATION: "equation", REMEMBERS: "decision"}
"""The headings that apply to only one kind of variable."""

TABLE = "table"
"""What the column of kinds calls a `dense` distribution."""

# The sheet with the network's name and description, and with everyone's properties.
DETAILS_TITLE = "Network"
DETAILS_HEADINGS = ("Field", "Value", "Key", "Variable")

# The sheet of a table.
SUM = "Sum"
BARRED = "barred"
