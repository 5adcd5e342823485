# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random expressions against NumPy.  compare.py is the place to start."""
