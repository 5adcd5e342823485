;;; Updating a block's states in place.
;;;
;;; An update first copies the array that it changes.  If nothing needs that
;;; array afterwards, the two can have the same memory, and the copy goes.  So
;;; does that of the new part, if it can be computed where it belongs.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan states)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module ((morph core size) #:select (has-sizes?))
  #:use-module (morph graph primitive)
  #:use-module (morph plan buffers)
  #:use-module (morph plan groups)
  #:use-module (morph plan overwrite)
  #:use-module (morph plan steps)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (update-in-place!))

(define (buffer-of access)
  (real-buffer (access-buffer access)))

(define (reads? step buffer) (pair? (accesses-to buffer step #f)))
(define (writes? step buffer) (pair? (accesses-to buffer step #t)))

(define (uses? buffer)
  (lambda (step) (memq buffer (step-buffers step))))

(define (within-stretch steps first other rewrite)
  "Return STEPS with REWRITE's answer for those from the first that uses the
buffer FIRST to the last that uses it or OTHER; or #f if that is its answer."
  (let*-values (((before rest) (break (uses? first) steps))
                ((after stretch)
                 (break! (lambda (step)
                           (let ((buffers (step-buffers step)))
                             (or (memq first buffers) (memq other buffers))))
                         (reverse rest))))
    (and=> (rewrite (reverse! stretch))
           (lambda (stretch) (append before stretch (reverse! after))))))

(define (copies? step source target)
  (and (copy? step) (update? step source target)))

(define (successions step)
  "Return the pairs of an access that STEP reads and one that it writes, such
that the second begins as a copy of the first."
  (let ((call (step-call step)))
    (cond ((not call) (if (copy? step) (list (step-accesses step)) '()))
          ((kernel-call-control call)
           => (match-lambda
                ((_ _ read seeds)
                 (filter-map (lambda (seed output)
                               (and seed
                                    (list (list-ref (step-inputs step)
                                                    (+ read seed))
                                          output)))
                             seeds (step-outputs step)))))
          ((and (eq? (kernel-call-table call) 'updated)
                (eq? (step-device step) cpu-device))
           (list (list (car (step-inputs step)) (car (step-outputs step)))))
          (else '()))))

(define (rewritings step)
  "Likewise, where the second is a large map of the first.  In place, it takes
half as much of the cache."
  (if (or (step-call step) (not (eq? (step-device step) cpu-device)))
      '()
      (let-values (((stores loads)
                    (partition access-written?
                               (filter (lambda (access)
                                         (and=> (access-buffer access) large?))
                                       (step-accesses step)))))
        (append-map (lambda (store)
                      (filter-map (lambda (load)
                                    (and (eq? (buffer-kind (buffer-of load))
                                              'input)
                                         (eq? (buffer-kind (buffer-of store))
                                              'result)
                                         (update? step (buffer-of load)
                                                  (buffer-of store))
                                         (list load store)))
                                  loads))
                    stores))))

(define (large? buffer)
  (let ((count (buffer-count buffer)))
    (and (integer? count) (>= count 4096))))

(define (may-share? step source target)
  "Return true if STEP, which writes TARGET, is right when SOURCE is the same."
  (cond ((not (reads? step source)) #t)
        ((and=> (step-call step) kernel-call-control)
         (match (accesses-to source step #f)
           ((load) (and (member (list load (car (accesses-to target step #t)))
                                (successions step) (cut-list eq?))
                        (eqv? (access-offset load) 0)))
           (_ #f)))
        ((update? step source target))
        ;; All that one element is made from is read before it is written.
        (else (and (not (step-call step))
                   (match (filter access-written? (step-accesses step))
                     ((store) (and (every (lambda (stride) (eqv? stride 0))
                                          (vector->list (access-strides store)))
                                   (zero? (program-serial
                                           (step-program step)))))
                     (_ #f))))))

(define (cut-list same?)
  (lambda (a b) (list= same? a b)))

(define (conflict? later earlier)
  (or (and (step-on-host? later) (step-on-host? earlier))
      (any (lambda (buffer) (or (writes? earlier buffer)
                                (and (reads? earlier buffer)
                                     (writes? later buffer))))
           (step-buffers later))))

(define (without-copies steps source target)
  "Return STEPS as they should run if TARGET has the memory of SOURCE, or #f if
it cannot.  The first of them uses TARGET."
  (define rest (remove (lambda (step) (copies? step source target)) steps))
  (define-values (before after)
    (break (lambda (step) (writes? step target)) rest))
  (and (not (any (lambda (step) (writes? step source)) steps))
       ;; A copy that follows another write would have undone it.
       (or (null? after)
           (not (any (lambda (step) (copies? step source target))
                     (memq (car after) steps))))
       ;; What still reads the source goes ahead of the first write.
       (let next ((left (if (null? after) '() (cdr after)))
                  (early '())
                  (late (if (null? after) '() (list (car after)))))
         (cond ((null? left)
                (and (or (null? after) (may-share? (car after) source target))
                     (append before (reverse early) (reverse late))))
               ((not (any (lambda (step) (conflict? (car left) step)) late))
                (next (cdr left) (cons (car left) early) late))
               ((reads? (car left) source) #f)
               (else (next (cdr left) early (cons (car left) late)))))))

(define (fills-window? load store)
  "Return true if LOAD is all of a scratch buffer, and STORE has it in order."
  (let ((shape (access-shape load))
        (source (buffer-of load)))
    (and (eq? (buffer-kind source) 'scratch)
         (not (eq? source (buffer-of store)))
         (not (dtype-packed? (buffer-dtype source)))
         (not (has-sizes? (list shape (access-strides load)
                                (access-strides store))))
         (eqv? (shape-size shape) (buffer-count source))
         (contiguous-layout? shape (access-strides load))
         (contiguous-layout? shape (access-strides store)))))

(define (without-part-copy copy steps)
  "Return STEPS without the step COPY, if what it reads can be computed where it
writes; or else #f."
  (define (plain? step)
    (and (eq? (step-device step) cpu-device) (not (step-on-host? step))
         (not (and=> (step-call step) kernel-call-control))))
  (match (step-accesses copy)
    (((? access-buffer load) store)
     (let ((source (buffer-of load)))
       (define (moves? access)
         (and (access-buffer access) (eq? (buffer-of access) source)))
       (define (rewrite lifetime)
         (and (every plain? (filter (uses? source) lifetime))
              (not (any (uses? (buffer-of store)) (delq copy lifetime)))
              (not (any (lambda (step) (writes? step source))
                        (memq copy lifetime)))
              (map (lambda (step)
                     (if ((uses? source) step)
                         (step-moved step moves? store)
                         step))
                   (delq copy lifetime))))
       (and (fills-window? load store)
            (within-stretch steps source source rewrite))))
    (_ #f)))

(define (without-part-copies steps)
  ;; A copy that an earlier one has moved is another step, and stays.
  (fold (lambda (copy steps)
          (or (and (memq copy steps) (without-part-copy copy steps)) steps))
        steps (filter copy? steps)))

(define (update-in-place! steps inputs outputs)
  "Return STEPS without the copies that they can do without, and let the buffers
share memory.  The lists INPUTS and OUTPUTS have the slots of each state's
storage before and after; it may have none before."
  (define (state-of buffer kind slots)
    (and (eq? (buffer-kind buffer) kind)
         (list-index (lambda (slot) (eqv? slot (buffer-place buffer))) slots)))
  (define (same-size? source target)
    (if (eq? (buffer-kind source) 'input)
        (state-of source 'input inputs)
        (and (eq? (buffer-kind source) 'scratch)
             (eqv? (buffer-count source) (buffer-count target)))))
  (define results
    (filter (lambda (buffer) (eq? (buffer-kind buffer) 'result))
            (append-map step-buffers steps)))
  (define (holds-result? buffer)
    (any (lambda (result) (eq? (real-buffer result) buffer)) results))
  (define (merged steps accesses)
    (match (map buffer-of accesses)
      ((source target)
       (let ((state (state-of source 'input inputs))
             (scratch? (eq? (buffer-kind target) 'scratch)))
         (or (and (not (eq? source target)) (same-size? source target)
                  (not (holds-result? source))
                  (eq? (buffer-dtype source) (buffer-dtype target))
                  (eq? (buffer-device source) (buffer-device target))
                  (cond ((not state) (not (eq? (buffer-kind target) 'input)))
                        (scratch? (eqv? (buffer-count source)
                                        (buffer-count target)))
                        (else (eqv? state (state-of target 'result outputs))))
                  (and=> (within-stretch steps target source
                                         (lambda (steps)
                                           (without-copies steps source
                                                           target)))
                         (lambda (steps)
                           (if (or state scratch?)
                               (set-buffer-alias! target source)
                               (set-buffer-alias! source target))
                           steps)))
             steps)))))
  (without-part-copies
   (fold (lambda (accesses steps) (merged steps accesses))
         steps
         (filter (lambda (accesses) (every access-buffer accesses))
                 (append (append-map successions steps)
                         (append-map rewritings steps))))))
