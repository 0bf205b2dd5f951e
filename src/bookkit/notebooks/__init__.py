"""Turn pages into notebooks that stand alone, in Colab and in plain JupyterLab."""
