"""The engine that has a vision-language model read a page."""
