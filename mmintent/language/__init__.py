"""Plain functions of text: cleaning, sameness, typos and a word-count classifier."""
