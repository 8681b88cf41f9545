"""Small Mplus inputs, and their parameter tables in a form that is easy to compare."""

from mplus_boot.model.translate.build import build_table
from mplus_boot.syntax.document import parse_document
from mplus_boot.syntax.variables import read_variables


def document_of(names, model="", variable="", analysis="", more=""):
    """An input whose MODEL starts on line 4."""
    text = (
        f"DATA: FILE = data.dat;\nVARIABLE: NAMES = {names}; {variable}\n"
        f"ANALYSIS: {analysis}\nMODEL: {model}\n{more}"
    )
    return parse_document(text, "m.inp")


def table_of(document, n_categories=2):
    variables = read_variables(document)
    categories = dict.fromkeys(variables.types, n_categories)
    return build_table(
        document, categories, variables.grouping.labels if variables.grouping else ()
    )


def rows_by_name(table):
    return {str(table.parameter(row)): row for row in table.rows}
