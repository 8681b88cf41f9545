"""Small Mplus inputs, and their parameter tables in a form that is easy to compare."""

from mplus_boot.model.translate.build import build_table
from mplus_boot.syntax.spec import parse_spec


def spec_of(names, model="", variable="", analysis="", more=""):
    """An input whose MODEL starts on line 4."""
    text = (
        f"DATA: FILE = data.dat;\nVARIABLE: NAMES = {names}; {variable}\n"
        f"ANALYSIS: {analysis}\nMODEL: {model}\n{more}"
    )
    return parse_spec(text, "m.inp")


def table_of(spec, n_categories=2):
    variables = spec.variables
    categories = dict.fromkeys(variables.types, n_categories)
    return build_table(spec, categories, variables.grouping.labels if variables.grouping else ())


def rows_by_name(table):
    return {str(table.parameter(row)): row for row in table.rows}
