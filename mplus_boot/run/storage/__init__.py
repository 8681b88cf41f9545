"""The results folder and the fits that it stores."""
