"""What the doctor covers."""

import yaml

from mplus_boot.analyses.doctor.forms import FORMS
from mplus_boot.analyses.doctor.studies import INPUTS
from mplus_boot.data.read.open import open_table
from mplus_boot.errors import Where
from mplus_boot.files import TEMPLATES
from mplus_boot.study.file.columns import StudyData
from mplus_boot.study.file.templates import SUFFIX, Template, built_in_templates

NOT_IDENTIFIED_BY_SIX_ITEMS = {"second-order", "bifactor", "bifactor-esem"}


def test_every_template_is_checked(catalogue):
    used = {model.template for each in catalogue.values() for model in each.study.models}
    assert used - {""} == {name + SUFFIX for name in built_in_templates()}


def test_every_key_of_a_template_is_given_somewhere(tmp_path):
    entries = [
        each["models"] for each in yaml.safe_load((INPUTS / "studies.yaml").read_text()).values()
    ]
    grids = [entry for entry in entries if isinstance(entry, dict)]
    given = {key for entry in grids for key in (*entry["with"], *entry.get("grid", ()))}
    (tmp_path / "data.csv").write_text("a,b\n1,2\n3,4\n")
    folder, data = TEMPLATES / "models", StudyData(lambda: open_table(tmp_path / "data.csv"))
    templates = [Template(name, folder, data, Where("")) for name in built_in_templates()]
    read = {key for template in templates for key in template.keys}
    assert len(read) > 25
    assert read - given == {"needed"}  # a template sets this one itself


def test_every_form_and_every_input_is_checked(catalogue):
    assert {form for each in catalogue.values() for form in each.forms} == set(FORMS)
    files = {model.spec.file for each in catalogue.values() for model in each.study.models}
    for path in INPUTS.glob("*.inp"):
        assert any(file.endswith(path.name) for file in files)


def test_every_way_of_resampling_is_checked(catalogue):
    resampled = [each.study.models[-1] for each in catalogue.values() if "resample" in each.forms]
    for design in ("clusters", "freqweight", "weight", "stratification", "grouping", "file_groups"):
        assert any(getattr(model.spec.variables, design) for model in resampled), design


def counts(spec):
    """Dependent, independent and between-level variables. Random slopes count as the last."""
    between = 0
    if spec.analysis.multilevel:
        observed = set(spec.variables.usevariables) - set(spec.variables.within)
        between = len(observed) + spec.text.count("|")
    return len(spec.roles.dependent), len(spec.roles.covariates), between


def test_the_models_are_within_the_limits_of_the_demo_where_they_can_be(catalogue):
    beyond = {
        name
        for name, each in catalogue.items()
        for model in each.study.models
        if any(count > most for count, most in zip(counts(model.spec), (6, 2, 2), strict=True))
    }
    assert beyond == NOT_IDENTIFIED_BY_SIX_ITEMS
    assert counts(catalogue["two-level"].study.models[0].spec) == (1, 2, 2)
