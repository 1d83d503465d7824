"""The queue model: vehicles follow one another lane by lane, and only their passing of a stop line is worked out."""
