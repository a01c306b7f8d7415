from pagemill.document.wording import AFTER_PAGE_WORD as AFTER_PAGE_WORD
from pagemill.document.wording import PAGE_NUMBER as PAGE_NUMBER
from pagemill.document.wording import TOTAL as TOTAL
from pagemill.document.wording import is_content as is_content
