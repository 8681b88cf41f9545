"""The works that a methods paragraph may cite."""

import re

from mplus_boot.report.elements import Reference

# Each work as it is cited | as it is listed, with its *source* in italics and -- for an en dash.
_WORKS = """\
Akaike, 1974 | Akaike, H. (1974). A new look at the statistical model identification. *IEEE
    Transactions on Automatic Control, 19*(6), 716--723.
Bozdogan, 1987 | Bozdogan, H. (1987). Model selection and Akaike's information criterion (AIC): The
    general theory and its analytical extensions. *Psychometrika, 52*(3), 345--370.
Cox, 1975 | Cox, D. R. (1975). A note on data-splitting for the evaluation of significance levels.
    *Biometrika, 62*(2), 441--444.
Hurvich & Tsai, 1989 | Hurvich, C. M., & Tsai, C.-L. (1989). Regression and time series model
    selection in small samples. *Biometrika, 76*(2), 297--307.
Lubke & Campbell, 2016 | Lubke, G. H., & Campbell, I. (2016). Inference based on the best-fitting
    model can contribute to the replication crisis: Assessing model selection uncertainty using a
    bootstrap approach. *Structural Equation Modeling*.
Lubke et al., 2017 | Lubke, G. H., Campbell, I., McArtor, D., Miller, P., Luningham, J., & van den
    Berg, S. M. (2017). Assessing model selection uncertainty using a bootstrap approach: An update.
    *Structural Equation Modeling*.
McLachlan, 1987 | McLachlan, G. J. (1987). On bootstrapping the likelihood ratio test statistic for
    the number of components in a normal mixture. *Applied Statistics, 36*(3), 318--324.
Muthén & Muthén, 1998--2017 | Muthén, L. K., & Muthén, B. O. (1998--2017). *Mplus user's guide* (8th
    ed.). Muthén & Muthén.
Satorra & Bentler, 2001 | Satorra, A., & Bentler, P. M. (2001). A scaled difference chi-square test
    statistic for moment structure analysis. *Psychometrika, 66*(4), 507--514.
Schwarz, 1978 | Schwarz, G. (1978). Estimating the dimension of a model. *The Annals of Statistics,
    6*(2), 461--464.
Sclove, 1987 | Sclove, S. L. (1987). Application of model-selection criteria to some problems in
    multivariate analysis. *Psychometrika, 52*(3), 333--343.
Wagenmakers et al., 2004 | Wagenmakers, E.-J., Ratcliff, R., Gomez, P., & Iverson, G. J. (2004).
    Assessing model mimicry using the parametric bootstrap. *Journal of Mathematical Psychology,
    48*(1), 28--50.
"""


def cited_in(text: str) -> list[Reference]:
    works = _WORKS.replace("\n    ", " ").replace("--", "\N{EN DASH}")
    found = re.findall(r"(.+) \| (.+) \*(.+)\*(.+)", works)
    return [Reference(*parts) for citation, *parts in found if citation in text]
