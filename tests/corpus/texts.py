ENGLISH = (
    "The harbour was built over three summers, and the first ships came in before the wall was "
    "finished. Most of the men who worked on it had never seen the sea. They were paid by the "
    "day, and slept in huts along the shore until the winter storms drove them home again. "
    "Nothing is left of those huts, but the stones that they cut are still in their places."
)
GERMAN = (
    "Der Hafen wurde in drei Sommern gebaut, und die ersten Schiffe kamen, bevor die Mauer fertig "
    "war. Die meisten Männer, die dort arbeiteten, hatten das Meer noch nie gesehen. Sie wurden "
    "tageweise bezahlt und schliefen in Hütten am Ufer, bis die Winterstürme sie nach Hause "
    "trieben. Von den Hütten ist nichts geblieben, aber die Steine liegen noch an ihrem Platz."
)
NUMBERS = "<table>" + "<tr><td>1,204.5</td><td>(37)</td><td>12%</td></tr>" * 30 + "</table>"
