"""The fairness report.

``render`` fills ``report.html``, or ``numbers.html`` for a numeric label, with the values from
``contents``. ``pictures`` says what each chart shows, ``charts`` lays it out, and the macros of
``pictures.html`` draw it.
"""
