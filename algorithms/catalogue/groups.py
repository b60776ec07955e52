"""The toolbox's groups, by the user's questions.

QGIS lists a group's tools by their titles, so the one to start with is titled to come first.
"""

FIXES = "1. Are my fixes sound?"
RANGES = "2. Where do they live?"
HABITAT = "3. Which habitat do they select?"
BEHAVIOUR = "4. What are they doing?"
TRAVEL = "5. Where do they travel?"
CHANGE = "6. What if the landscape differs?"
TRUST = "7. Can I trust the result?"
REPORT = "8. What goes in the report?"
STEPS = "9. How do I build my own analysis?"
