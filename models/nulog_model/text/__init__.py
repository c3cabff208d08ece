"""What a line is made of: its shape, its tokens, and the grammars that some text has."""
