"""The GPU kit: what makes its folder, and in kit/ the program that goes into it."""
